// Stand-ins for Flux's kustomize-controller, for plain manifests, and its helm-controller, for a chart in Git.
// They set the conditions and revisions in the order in which the real ones do.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { type Context, exec, groupOf, now, parseObjects, pathOf, versionOf } from './context.ts';

const requestOf = (object) => object.metadata.annotations?.['reconcile.fluxcd.io/requestedAt'];

function setReady(context: Context, object, status: string, reason: string, message: string, more = {}) {
  const { generation } = object.metadata;
  const ready = {
    type: 'Ready',
    status,
    reason,
    message,
    observedGeneration: generation,
    lastTransitionTime: now(),
  };
  const ended = status !== 'Unknown' && {
    observedGeneration: generation,
    lastHandledReconcileAt: requestOf(object),
  };
  return context.api('PATCH', `${pathOf(object)}/status`, {
    status: { conditions: [ready], ...ended, ...more },
  });
}

async function sourceOf(context: Context, { metadata }, { name, namespace = metadata.namespace }) {
  const id = {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name, namespace },
  };
  const url = (await context.get(id))?.spec.url;
  return { url, commit: await context.tip(url) };
}

const isHandled = (object) =>
  object.status?.observedGeneration === object.metadata.generation &&
  object.status.lastHandledReconcileAt === requestOf(object);

async function becomesHealthy(context: Context, objects, timeout = '300s'): Promise<boolean> {
  for (const end = Date.now() + Number.parseInt(timeout, 10) * 1000; Date.now() < end; ) {
    if ((await Promise.all(objects.map(context.healthOf))).every((health) => health === 'Healthy'))
      return true;
    await delay(100, null, { signal: context.stop });
  }
  return false;
}

export async function reconcileKustomization(context: Context, it): Promise<void> {
  const { sourceRef, path, targetNamespace, suspend, wait, timeout } = it.spec;
  const { url, commit } = await sourceOf(context, it, sourceRef);
  const revision = `main@sha1:${commit}`;
  if (!commit || suspend || (isHandled(it) && it.status.lastAttemptedRevision === revision)) return;
  await setReady(context, it, 'Unknown', 'Progressing', 'Reconciliation in progress', {
    lastAttemptedRevision: revision,
  });
  const objects = await context.manifests(url, commit, path, targetNamespace);
  for (const object of objects) {
    const refusal = await context.apply(object);
    if (refusal) return void (await setReady(context, it, 'False', 'ReconciliationFailed', refusal));
  }
  const entries = objects.map((object) => ({
    id: [object.metadata.namespace, object.metadata.name, groupOf(object), object.kind].join('_'),
    v: versionOf(object),
  }));
  const inventory = { entries };
  if (wait && !(await becomesHealthy(context, objects, timeout)))
    await setReady(context, it, 'False', 'HealthCheckFailed', `health check failed after ${timeout}`, {
      inventory,
    });
  else
    await setReady(context, it, 'True', 'ReconciliationSucceeded', `Applied revision: ${revision}`, {
      inventory,
      lastAppliedRevision: revision,
    });
}

export async function reconcileHelmRelease(context: Context, it): Promise<void> {
  const { name, namespace } = it.metadata;
  const { chart, values = {}, timeout } = it.spec;
  const { url, commit } = await sourceOf(context, it, chart.spec.sourceRef);
  if (!commit || isHandled(it)) return;
  await setReady(context, it, 'Unknown', 'Progressing', "Running 'upgrade' action");
  const root = await context.checkout(url, commit);
  writeFileSync(join(root, `${name}.json`), JSON.stringify(values));
  const { stdout } = await exec('helm', ['template', name, chart.spec.chart, '-f', `${name}.json`], {
    cwd: root,
  });
  const labels = { 'helm.toolkit.fluxcd.io/name': name, 'helm.toolkit.fluxcd.io/namespace': namespace };
  const objects = parseObjects(stdout).map((object) => ({
    ...object,
    metadata: { ...object.metadata, namespace, labels },
  }));
  const history = [{ name, namespace, lastDeployed: now() }];
  for (const object of objects) await context.apply(object);
  if (await becomesHealthy(context, objects, timeout))
    await setReady(context, it, 'True', 'UpgradeSucceeded', 'Helm upgrade succeeded', { history });
  else
    await setReady(context, it, 'False', 'UpgradeFailed', 'Helm upgrade failed: context deadline exceeded', {
      history,
    });
}
