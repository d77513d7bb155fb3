import type { RequestOptions } from '../cluster/cluster.ts';
import { parseDuration } from '../common/duration.ts';
import { readSetting } from '../manifest/annotations.ts';
import { numberAt } from '../manifest/json.ts';
import type { Resource } from '../manifest/resource.ts';
import type { Action, StepId } from '../plan/plan.ts';
import type { PlannedResource, RunEvent } from '../progress/events.ts';
import type { CascadeReader } from './deletion/cascade.ts';
import type { LiveDiff } from './diff/compare.ts';
import type { Journal } from './journal.ts';
import type { LiveObjects } from './live/cache.ts';
import type { SyncRequest } from './request.ts';

/** What the steps of one run share. */
export interface Run {
  readonly request: SyncRequest;
  readonly diff: LiveDiff;
  readonly live: LiveObjects;
  readonly journal: Journal;
  /** Every write carries these, so that none leaves once the Lease is in doubt. */
  readonly fence: RequestOptions;
  /** Ends waiting: the run was cancelled or stopped, or its Lease is lost. */
  readonly signal: AbortSignal;
  /** From the preflight, by key. */
  readonly actions: ReadonlyMap<string, Action>;
  readonly deferred: ReadonlySet<string>;
  /** The UIDs of the guarded objects, and of the data with them, that the gate let through. */
  readonly listed: ReadonlySet<string>;
  /** A fresh look at the cluster, which the deletions that start together share. */
  cascadeNow(): CascadeReader;
  /** Hooks' logs that are being read beside the steps. None rejects. */
  readonly logReads: Promise<void>[];
  emit(event: RunEvent): void;
  wrote(step: StepId, resource: PlannedResource): void;
}

/** Lets the Job controller report a hook's own deadline before ours passes. */
const REPORTING_MS = 10_000;

export function timeoutOf(run: Run, { object, hookPhases }: Resource): number {
  const set =
    parseDuration(readSetting(object, 'timeout')?.value ?? '') ?? run.request.plan.target.app.timeoutMs;
  const own = hookPhases ? (numberAt(object, 'spec', 'activeDeadlineSeconds') ?? 0) * 1000 : 0;
  return own > set ? own + REPORTING_MS : set;
}
