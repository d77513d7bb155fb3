// What a loss of Redis's data leaves behind: checks that nothing will finish, and rollbacks that nothing will resume.
import { type Check, PLAN_CHECK, type RepoRef, stateKey } from '../forge/forge.ts';
import { ROLLOUT_KINDS } from '../state/kinds.ts';
import { isUnfinished, type TargetRecord } from '../state/record.ts';
import { type Bot, forgeOf } from './bot.ts';
import { bareCheck, checkEntry, isPending, post } from './post.ts';
import type { Repo } from './repo.ts';
import { finishAbandoned } from './review/pending.ts';
import { newRollout } from './rollout/queue.ts';
import type { ClusterState } from './state.ts';

const SWEPT_COMMITS = 20;
/** A worker that was stalled at the loss may still write, so the search is repeated until this many leases have passed. */
const SWEPT_LEASES = 4;
const LOST = 'wavegate lost track of this. The newest commit shows what is deployed.';

export async function isRecovering({ store }: Bot, ref: RepoRef): Promise<boolean> {
  return !(await store.recoveries.get(stateKey(ref)))?.done;
}

/** With the lowest sequence, these messages give way to any other about the same check, earlier or later. */
export async function finishLostChecks(
  bot: Bot,
  ref: RepoRef,
  commit: string,
  on: Check['on'],
  spared?: string,
): Promise<void> {
  const checks = await forgeOf(bot, ref).repo(ref).checks(commit);
  const lost = checks.filter((check) => isPending(check) && check.name !== spared);
  const entries = lost.map(({ name }) => checkEntry(bareCheck(commit, on, name, 'cancelled', LOST)));
  await post(bot, ref, entries, { sequence: 0, force: true });
}

async function sweep(
  bot: Bot,
  repo: Repo,
  branches: readonly string[],
  records: readonly TargetRecord[],
): Promise<void> {
  const places = new Map<string, Check['on']>();
  for (const branch of branches) {
    const tip = await repo.tipOf(branch);
    for (const { id } of tip ? await repo.mirror.history(tip, { limit: SWEPT_COMMITS }) : []) {
      places.set(id, { branch });
      const merged = await repo.mirror.resolve(`${id}^2`);
      if (merged) places.set(merged, { branch });
    }
  }
  for (const cause of records.flatMap(({ run, revisions }) => [run, ...revisions.slice(0, 3)]))
    if (cause?.commit && cause.pull !== null) places.set(cause.commit, { pull: cause.pull });
  for (const { head, number, state } of await repo.api.recentPullRequests(SWEPT_COMMITS)) {
    if (state === 'open') continue;
    // No commit of the branch leads to the head of one that was closed, or squashed.
    places.set(head, { pull: number });
    await finishAbandoned(bot, repo.ref, number, null);
  }
  for (const { head, number } of await repo.api.openPullRequests()) {
    places.delete(head);
    // It is being reviewed again.
    await finishLostChecks(bot, repo.ref, head, { pull: number }, PLAN_CHECK);
  }
  for (const [commit, on] of places) await finishLostChecks(bot, repo.ref, commit, on);
}

/** A merge's rollout comes back by itself, and a `/sync` is left to whoever typed it. Half a rollback cannot wait. */
async function resumeRollbacks(bot: Bot, repo: Repo, records: readonly TargetRecord[]): Promise<void> {
  for (const { run, owner } of records) {
    const environment = repo.authority.environments.find(({ name }) => name === owner.environment);
    if (!environment || !run?.commit || !isUnfinished(run) || !ROLLOUT_KINDS[run.kind].goesBack) continue;
    const [id = '', attempt] = run.request.split('/');
    const { kind, commit, actor } = run;
    const rollout = newRollout(bot, id, {
      id,
      attempt: Number(attempt),
      repo: repo.ref,
      environment: environment.name,
      branch: repo.branchOf(environment),
      kind,
      commit,
      actor,
      hooks: Object.keys(run.hooks).length > 0,
      apps: records.filter((other) => other.run?.request === run.request).map((other) => other.owner.app),
    });
    if (await bot.store.rollouts.create(rollout)) await bot.store.jobs.add({ type: 'rollout', id });
  }
}

export async function recover(
  bot: Bot,
  repo: Repo,
  branches: readonly string[],
  states: readonly ClusterState[],
): Promise<void> {
  const { recoveries } = bot.store;
  const name = stateKey(repo.ref);
  const now = bot.clock.now();
  await recoveries.create(name, { since: now, done: false });
  const { since, done } = (await recoveries.get(name)) ?? { since: now, done: false };
  if (done) return recoveries.put(name, { since, done });
  const records = states.flatMap((state) => state.records);
  await resumeRollbacks(bot, repo, records);
  await sweep(bot, repo, branches, records);
  const over = now > since + SWEPT_LEASES * bot.config.leaseMs && !states.some(({ error }) => error);
  // Redis may have lost its data once more meanwhile.
  if (over && (await recoveries.get(name))?.since === since)
    await recoveries.put(name, { since, done: true });
}
