import { dumpYaml } from '../../src/manifest/yaml/dump.ts';
import { configMap, deployment, job, object, secret, service } from '../../test/support/objects.ts';

export const yaml = (...objects) => objects.map((each) => dumpYaml(each)).join('---\n');
export const names = (count: number) => Array.from({ length: count }, (_, index) => `app-${index}`);

/** Five objects that refer to each other, so that the rules have a graph to walk. */
function serviceObjects(name: string, tag: string) {
  const container = {
    ports: [{ name: 'http', containerPort: 80 }],
    envFrom: [{ configMapRef: { name } }],
    env: [{ name: 'DB_PASSWORD', valueFrom: { secretKeyRef: { name, key: 'password' } } }],
    readinessProbe: { httpGet: { path: '/ready', port: 'http' } },
    resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '256Mi' } },
  };
  const backend = { service: { name, port: { number: 80 } } };
  const rules = [
    { host: `${name}.example.com`, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } },
  ];
  return [
    configMap(name, { LOG_LEVEL: 'info', DB_HOST: `${name}-db` } as any),
    secret(name, { password: `password-of-${name}` }),
    deployment(name, tag, { wave: 1 }, container, { replicas: 2 }),
    service(name),
    object('networking.k8s.io/v1', 'Ingress', name, { spec: { rules } }, { wave: 2 }),
  ];
}

/** One file of `count` objects. At the second version, one Deployment in twenty has a new image. */
export function largeApp(count: number, version: 1 | 2): string {
  const tagOf = (index: number) => (index % 20 === 0 ? String(version) : '1');
  return yaml(...names(count / 5).flatMap((name, index) => serviceObjects(name, tagOf(index))));
}

export const smallApp = (tag: string) =>
  yaml(...serviceObjects('web', tag), job('migrate', tag, { hook: 'PreSync' }));

/** Kustomize builds a bare overlay in little more than its start. A patch makes it load Kubernetes' schema. */
export const OVERLAYS = {
  bare: {},
  patched: { patches: [{ patch: yaml(object('apps/v1', 'Deployment', 'web', { spec: { replicas: 3 } })) }] },
};
export type Overlays = keyof typeof OVERLAYS;

export const overlay = (name: string, tag: string, overlays: Overlays = 'bare') => ({
  [`apps/${name}/kustomization.yaml`]: yaml({
    resources: ['../../base'],
    namePrefix: `${name}-`,
    images: [{ name: 'migrate', newTag: tag }],
    ...OVERLAYS[overlays],
  }),
});

/** The same apps as Argo CD's Applications, each in a file of its own, with no config. */
export function discoveredFleet(count: number): Record<string, string> {
  const { '.wavegate.yml': _, ...files } = fleet(count);
  const application = (name: string) =>
    object('argoproj.io/v1alpha1', 'Application', name, {
      spec: {
        project: 'default',
        source: { repoURL: 'https://git.example/acme/fleet', path: `apps/${name}` },
        destination: { name: 'staging', namespace: `t-${name}` },
        syncPolicy: { syncOptions: ['CreateNamespace=true'] },
      },
    });
  return {
    ...files,
    ...Object.fromEntries(names(count).map((name) => [`argocd/${name}.yaml`, yaml(application(name))])),
  };
}

/** Kustomize apps over one base, each in its own namespace. */
export function fleet(count: number, overlays: Overlays = 'bare'): Record<string, string> {
  const apps = names(count).map((name) => ({
    name,
    path: `apps/${name}`,
    namespace: `t-${name}`,
    syncOptions: ['CreateNamespace=true'],
  }));
  return Object.assign(
    {
      '.wavegate.yml': yaml({ version: 1, environments: { staging: { clusters: ['staging'] } }, apps }),
      'base/kustomization.yaml': yaml({ resources: ['all.yaml'] }),
      'base/all.yaml': smallApp('1'),
    },
    ...names(count).map((name) => overlay(name, '1', overlays)),
  );
}
