import { UnreachableError } from '../../cluster/errors.ts';
import { scopeOf } from '../../cluster/signals.ts';
import { messageOf } from '../../common/errors.ts';
import { isLasting } from '../../source/git/command.ts';
import type { Rollout } from '../../store/rollouts.ts';
import { failure } from '../../sync/failure.ts';
import { type Bot, timeOf } from '../bot.ts';
import { runMissedCommands } from '../commands/missed.ts';
import { followControllers } from '../follow/follow.ts';
import { openRepo, type Repo } from '../repo.ts';
import { outdateStatus } from '../status/view.ts';
import type { Conclusion } from './conclude.ts';
import { followUp } from './follow-up.ts';
import { outcomeOf } from './prepare-run.ts';
import { isQuiet } from './queue.ts';
import { reconcile } from './reconcile.ts';
import type { ReconcileResult } from './requeue.ts';
import { Tracker } from './tracker.ts';

/** A fault of the forge or the mirror is tried this often before the rollout fails. */
const QUIET_ATTEMPTS = 6;

function open(bot: Bot, rollout: Rollout, attempt: number): Promise<Repo> {
  const { repo, commit, preMerge, state, preview } = rollout;
  const enough = preMerge ? [commit, preMerge.base] : [commit];
  const also = preMerge ? [preMerge.headRef] : [];
  const offline = (): Promise<Repo> => openRepo(bot, repo, { also, enough, preview });
  async function online(): Promise<Repo> {
    const opened = await openRepo(bot, repo, { also });
    await runMissedCommands(bot, opened, attempt);
    return opened;
  }
  // During a wait the config may change and a /hold be missed, but the forge being away is no reason to wait longer.
  return state === 'waiting' && !preview ? online().catch(offline) : offline();
}

function broken(tracker: Tracker, error: unknown): Conclusion {
  const cause = failure(error instanceof UnreachableError ? 'unreachable' : 'error', messageOf(error));
  tracker.endOpenRuns(outcomeOf('failed', cause.message, cause));
  return { state: 'failed', summary: cause.message, next: [], unsettled: !isLasting(error) };
}

/** There is no result for a rollout that has ended, and whose last messages alone are left. */
async function tryReconcile(
  bot: Bot,
  tracker: Tracker,
  attempt: number,
): Promise<{ repo: Repo | null; result: ReconcileResult | null }> {
  if (tracker.rollout.endedAt !== null) return { repo: null, result: null };
  const stopping = scopeOf([bot.stop, tracker.fenced]);
  let repo: Repo | null = null;
  try {
    repo = await open(bot, tracker.rollout, attempt);
    tracker.showsLogs = !repo.info.isPublic || bot.config.publicHookLogs;
    const reconciliation = { bot, repo, tracker, stop: stopping.signal, skipped: new Map() };
    return { repo, result: await (tracker.rollout.follows ? followControllers : reconcile)(reconciliation) };
  } catch (error) {
    if (isLasting(error) || error instanceof UnreachableError || attempt >= QUIET_ATTEMPTS)
      return { repo, result: { ended: broken(tracker, error) } };
    await tracker.close();
    throw error;
  } finally {
    stopping.end();
  }
}

export async function runRollout(given: Bot, id: string, attempt: number): Promise<void> {
  const { rollouts, jobs } = given.store;
  const bot = { ...given, log: given.log.child({ rollout: id }) };
  if (!(await rollouts.isOpen(id))) return;
  const fencingToken = await rollouts.takeFencingToken(id);
  const before = await rollouts.get(id);
  if (!before) return rollouts.forget(id);
  const tracker = new Tracker(bot, before, fencingToken);
  const { repo, result } = await tryReconcile(bot, tracker, attempt);
  if (result && 'ended' in result) tracker.update({ ...result.ended, endedAt: timeOf(bot) });
  else if (result?.waitingFor)
    tracker.update({ state: 'waiting', summary: result.waitingFor, next: [`/cancel ${before.environment}`] });
  // Before the last check is posted, so that whoever has seen that check reads a status which agrees with it.
  if (result && 'ended' in result && !isQuiet(tracker.rollout)) await outdateStatus(bot, before.repo);
  if (!(await tracker.close())) return;
  if (result && 'againInMs' in result) return jobs.later({ type: 'rollout', id }, result.againInMs);
  // It stays open until this is done, so that a crash loses no notification.
  await followUp(bot, repo, tracker.rollout);
  await rollouts.save(tracker.rollout, fencingToken, false);
}
