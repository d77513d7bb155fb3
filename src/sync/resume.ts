import { digest } from '../common/digest.ts';
import { contentHash } from '../plan/build.ts';
import type { Plan } from '../plan/plan.ts';
import { isRecordOf } from '../plan/plan.ts';
import type { Ending } from '../progress/events.ts';
import { ROLLOUT_KINDS } from '../state/kinds.ts';
import { holdOn, isUnfinished, type RunRecord, type TargetRecord } from '../state/record.ts';
import { environmentRecord } from '../state/stored.ts';
import { failure } from './failure.ts';
import type { Admission, SyncRequest } from './request.ts';

/** The answer that this very request has had before, if it ran to its end. */
export function earlierAnswer(record: TargetRecord, request: string): Ending | null {
  const revision = record.revisions.find((old) => old.request === request);
  if (!revision || revision.result === 'refused') return null;
  const { result, message, reached: step = null } = revision;
  return { result, message, failure: result === 'failed' ? failure('error', message, { step }) : null };
}

export function objectsHashOf({ head }: Plan): string {
  return digest(head.map(contentHash).sort().join());
}

/**
 * Other settings, such as a forgotten `--prune`, are no reason to run hooks again. They do deserve a try of
 * their own, which a run that is already failing would not give them.
 */
function isRunOf(plan: Plan, run: RunRecord): boolean {
  if (isRecordOf(run.renderHash, plan.renderHash)) return true;
  if (run.renderHash.split('.')[1] !== plan.renderHash.split('.')[1]) return false;
  return run.state !== 'failing' && run.objectsHash === objectsHashOf(plan);
}

export function runToResume(request: SyncRequest, { run }: TargetRecord): RunRecord | null {
  if (!run || !(isUnfinished(run) || (request.resume && run.state !== 'succeeded'))) return null;
  // Whatever asks for the same render with its hooks must not repeat those that have run.
  const tearing = run.kind === 'teardown' || request.cause.kind === 'teardown';
  if (run.kind !== request.cause.kind && (tearing || !request.hooks)) return null;
  return isRunOf(request.plan, run) ? run : null;
}

export async function admission(request: SyncRequest, record: TargetRecord): Promise<Admission> {
  const { run } = record;
  const resumable =
    run && run.state !== 'succeeded' && run.kind !== 'self-heal' && Object.keys(run.hooks).length > 0;
  // It would take the last run's place in the record, and apply what that run's hooks have not cleared.
  if (request.cause.kind === 'self-heal' && resumable)
    return {
      go: false,
      message: 'Not healed: the last run did not finish, and can still be resumed.',
      failure: null,
    };
  const { repository, environment, app } = request.owner;
  const exempt = environment === null || request.passesHolds || ROLLOUT_KINDS[request.cause.kind].passesHolds;
  const holds = exempt ? null : await environmentRecord(request.state, repository, environment).read();
  const hold = holds && holdOn(holds, app, record.formerNames);
  if (!hold) return (await request.admit?.(record)) ?? { go: true };
  const message = `${holds.hold ? environment : app} is held by ${hold.by} since ${hold.at}: ${hold.reason}`;
  return { go: false, message, failure: failure('held', message) };
}
