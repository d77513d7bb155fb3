import { formatDuration } from '../../common/duration.ts';
import { listOf } from '../../common/words.ts';
import type { Environment } from '../../config/repo-config.ts';
import { isRecordOf } from '../../plan/plan.ts';
import { timeText } from '../../report/rollout/history.ts';
import { ROLLOUT_KINDS } from '../../state/kinds.ts';
import type { TargetRecord } from '../../state/record.ts';
import { deploymentsOf, wasRolledBack } from '../../state/revisions.ts';
import type { Rollout } from '../../store/rollouts.ts';
import type { Bot } from '../bot.ts';
import { environmentOf, type Repo } from '../repo.ts';
import { readEnvironment } from '../state.ts';
import { isQuiet } from './queue.ts';
import { ownTargets, type RolloutTarget, rolloutTargetOf } from './targets.ts';

export type Promotion =
  | { readonly state: 'ready' }
  /** `until` is null while the earlier environment is still rolling out. */
  | { readonly state: 'waiting'; readonly until: number | null; readonly message: string }
  | { readonly state: 'blocked'; readonly message: string };

/** The time by which this render had been, or will have been, healthy for `soakMs`. Null if it never was. */
export function soakedAt(record: TargetRecord, renderHash: string, soakMs: number): number | null {
  let since: number | null = null;
  for (const revision of deploymentsOf(record).toReversed()) {
    const at = Date.parse(revision.at);
    const healthy =
      isRecordOf(revision.renderHash, renderHash) &&
      revision.result === 'succeeded' &&
      revision.kind !== 'teardown';
    if (healthy && !wasRolledBack(record, revision)) since ??= at;
    else if (since !== null && at - since >= soakMs) break;
    else since = null;
  }
  return since === null ? null : since + soakMs;
}

/** Whether what these apps render for each earlier environment, at this very commit, has been healthy there. */
export async function checkPromotion(
  bot: Bot,
  repo: Repo,
  rollout: Rollout,
  environment: Environment,
  running: readonly RolloutTarget[],
): Promise<Promotion> {
  const [first] = running;
  if (!first || !ROLLOUT_KINDS[rollout.kind].goesForward) return { state: 'ready' };
  const names = new Set(running.map(({ target }) => target.app.name));
  const pins = Object.assign({}, ...(await Promise.all(running.map((item) => item.sources()))));
  let latest = { at: 0, name: '' };
  for (const name of environment.after) {
    // Asked first: a rollout that ends between the two questions has its result in the records.
    const open = await bot.store.rollouts.open(repo.ref);
    const underWay = open.some((other) => other.environment === name && !isQuiet(other));
    const states = await readEnvironment(bot, repo, environmentOf(repo, name));
    const earlier = ownTargets(first.catalog, name).filter(({ app }) => names.has(app.name));
    const lacking = new Set<string>();
    for (const target of earlier) {
      const item = rolloutTargetOf(
        { bot, repo, states, branch: rollout.branch },
        first.catalog,
        target,
        first.commit,
        { pinsFor: () => pins },
      );
      if (item.cluster?.error)
        return {
          state: 'blocked',
          message: `${name} cannot be read, so it is unknown whether this was healthy there.`,
        };
      const at = await item.plan().then(
        ({ renderHash }) => soakedAt(item.record, renderHash, environment.soakMs),
        () => null,
      );
      if (at === null) lacking.add(target.app.name);
      else if (at > latest.at) latest = { at, name };
    }
    if (lacking.size === 0) continue;
    const apps = listOf([...lacking], 5);
    if (underWay)
      return { state: 'waiting', until: null, message: `Waiting for ${apps} to be healthy in ${name}.` };
    return {
      state: 'blocked',
      message: `Not promoted: this version of ${apps} has not been healthy in ${name}.`,
    };
  }
  // Without a soak, another machine's clock running ahead is no reason to wait.
  if (environment.soakMs === 0 || latest.at <= bot.clock.now()) return { state: 'ready' };
  const message = `Soaking in ${latest.name} for ${formatDuration(environment.soakMs)}, until ${timeText(new Date(latest.at).toISOString())}.`;
  return { state: 'waiting', until: latest.at, message };
}
