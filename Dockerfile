ARG NODE_IMAGE=node:26.10.0-bookworm-slim
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2.3.2

# Debian has neither Helm, Kustomize nor the API server. These are the builds that the tests use, and they need nothing else from the prefix.
FROM ${MICROMAMBA_IMAGE} AS renderers
RUN micromamba create --yes --quiet --prefix /tmp/renderers --override-channels --channel conda-forge \
    kubernetes-helm=4.2.0 kustomize=5.8.1 kubernetes-server=1.34.3 etcd=3.4.16 go-sops=3.13.1

FROM ${NODE_IMAGE} AS build
WORKDIR /opt/wavegate
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.mjs && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${NODE_IMAGE}
# The Debian release fixes these versions (git 2.39, Redis 7.0), and drops each build that a security fix replaces.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git jsonnet redis-server tini util-linux \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 wavegate \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/wavegate --create-home wavegate \
    # A platform such as OpenShift gives the container another user, in the root group.
    && chgrp 0 /var/lib/wavegate && chmod 770 /var/lib/wavegate
COPY --from=renderers --chown=0:0 /tmp/renderers/bin/helm /tmp/renderers/bin/kustomize \
    /tmp/renderers/bin/kube-apiserver /tmp/renderers/bin/etcd /tmp/renderers/bin/sops /usr/local/bin/
COPY --from=build /opt/wavegate/node_modules /opt/wavegate/node_modules
COPY --from=build /opt/wavegate/dist /opt/wavegate/dist
COPY --from=build /opt/wavegate/package.json /opt/wavegate/app.yml /opt/wavegate/
RUN ln -s /opt/wavegate/dist/main.js /usr/local/bin/wavegate

ENV NODE_ENV=production HOME=/var/lib/wavegate HOST=0.0.0.0 PORT=3000
USER 10001:10001
WORKDIR /var/lib/wavegate
VOLUME /var/lib/wavegate
EXPOSE 3000
# Rendering needs `unshare -rn`, which Docker's default seccomp profile refuses: see docs/install.md.
ENTRYPOINT ["tini", "--", "wavegate"]
CMD ["serve"]
