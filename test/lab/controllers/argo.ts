// A stand-in for Argo CD's application controller, for plain manifests. It writes the status as the real one does:
// with no status subresource, an `operation` that is taken away at its end, and one automated try of each commit.
import { setTimeout as delay } from 'node:timers/promises';
import { type Context, groupOf, now, pathOf, versionOf } from './context.ts';

const PHASES = ['PreSync', 'Sync', 'PostSync'];
const WORST_FIRST = ['Degraded', 'Missing', 'Progressing', 'Healthy'];
const note = (object, name) => object.metadata.annotations?.[`argocd.argoproj.io/${name}`];
const idOf = (object) => ({
  group: groupOf(object) || undefined,
  version: versionOf(object),
  kind: object.kind,
  namespace: object.metadata.namespace,
  name: object.metadata.name,
});
const manifestsOf = (context: Context, { spec }, commit: string) =>
  context.manifests(spec.source.repoURL, commit, spec.source.path, spec.destination.namespace);

async function operate(context: Context, app): Promise<void> {
  const { operation } = app;
  const revision = operation.sync.revision ?? (await context.tip(app.spec.source.repoURL));
  const resources: any[] = [];
  const startedAt = now();
  const report = (phase: string, message: string, more = {}) => {
    const finishedAt = phase === 'Running' ? undefined : now();
    const operationState = {
      operation,
      phase,
      message,
      startedAt,
      finishedAt,
      syncResult: { revision, resources },
    };
    const changes = {
      '/status/operationState': operationState,
      ...(finishedAt && { '/operation': null }),
      ...more,
    };
    const patch = Object.entries(changes).map(([path, value]) => ({ op: 'add', path, value }));
    return context.api('PATCH', pathOf(app), patch, 'application/json-patch+json');
  };
  await report('Running', '');
  const objects = await manifestsOf(context, app, revision);
  const rank = (it) => PHASES.indexOf(note(it, 'hook') ?? 'Sync') * 1000 + Number(note(it, 'sync-wave') ?? 0);
  const ranks = [...new Set(objects.map(rank))].sort((a, b) => a - b);
  for (const current of ranks) {
    const wave = objects.filter((it) => rank(it) === current);
    const entries: any[] = [];
    for (const object of wave) {
      const hookType = note(object, 'hook');
      if (hookType) await context.api('DELETE', `${pathOf(object)}?propagationPolicy=Background`);
      const refusal = await context.apply(object);
      entries.push({
        ...idOf(object),
        hookType,
        syncPhase: hookType ?? 'Sync',
        status: refusal ? 'SyncFailed' : 'Synced',
        hookPhase: refusal ? 'Failed' : 'Running',
        message: refusal ?? 'configured',
      });
    }
    resources.push(...entries);
    if (entries.some(({ status }) => status === 'SyncFailed'))
      return void (await report('Failed', 'one or more objects failed to apply'));
    await report('Running', 'waiting for healthy state');
    // The last wave's health is not waited for, unless it has hooks.
    while (current !== ranks.at(-1) || wave.some((it) => note(it, 'hook'))) {
      const healths = await Promise.all(wave.map(context.healthOf));
      for (const [index, health] of healths.entries())
        entries[index].hookPhase = { Healthy: 'Succeeded', Degraded: 'Failed' }[health] ?? 'Running';
      if (healths.includes('Degraded'))
        return void (await report('Failed', 'one or more synchronization tasks completed unsuccessfully'));
      if (healths.every((health) => health === 'Healthy')) break;
      await delay(100, null, { signal: context.stop });
    }
  }
  const history = app.status.history ?? [];
  await report('Succeeded', 'successfully synced (all tasks run)', {
    '/status/history': [
      ...history,
      { id: history.length, revision, deployedAt: now(), initiatedBy: operation.initiatedBy },
    ],
  });
}

export async function reconcileApplication(context: Context, app): Promise<void> {
  const { source, destination, syncPolicy } = app.spec;
  const revision = await context.tip(source.repoURL);
  if (!revision) return;
  if (app.operation && app.status) return operate(context, app);
  const objects = (await manifestsOf(context, app, revision)).filter((it) => !note(it, 'hook'));
  const resources = await Promise.all(
    objects.map(async (it) => ({
      ...idOf(it),
      status: (await context.isSynced(it)) ? 'Synced' : 'OutOfSync',
    })),
  );
  const healths = await Promise.all(objects.map(context.healthOf));
  const isSynced = resources.every(({ status }) => status === 'Synced');
  const status = {
    sync: { status: isSynced ? 'Synced' : 'OutOfSync', revision, comparedTo: { source, destination } },
    health: { status: WORST_FIRST.find((it) => healths.includes(it)) ?? 'Healthy' },
    resources,
    reconciledAt: now(),
  };
  const isDue =
    syncPolicy?.automated && !isSynced && app.status?.operationState?.syncResult?.revision !== revision;
  const operation =
    isDue && !app.operation ? { initiatedBy: { automated: true }, sync: { revision } } : undefined;
  await context.api('PATCH', pathOf(app), { status, operation });
}
