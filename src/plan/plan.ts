import type { Target } from '../config/app.ts';
import type { Phase } from '../manifest/annotations.ts';
import type { FieldPath } from '../manifest/json.ts';
import type { Resource, ResourceId } from '../manifest/resource.ts';
import type { Redactor } from '../masking/redactors.ts';
import type { Deletion } from './confirmation.ts';

/** `orphan` is removed from Git but left in the cluster. */
export type Action = 'create' | 'update' | 'replace' | 'unchanged' | 'run' | 'prune' | 'orphan';

/** One changed field. The values are short text, masked where secret; null means absent. */
export interface FieldChange {
  readonly path: FieldPath;
  readonly before: string | null;
  readonly after: string | null;
  readonly secret: boolean;
  /** The name of the list item that has the field, such as a variable's. */
  readonly item?: string;
}

export interface StepId {
  readonly phase: Phase;
  readonly wave: number;
}

export interface Task {
  /** For a prune or an orphan, the base's object. */
  readonly resource: Resource;
  /** The base's object of the same identity. */
  readonly before: Resource | null;
  readonly action: Action;
  readonly hook: boolean;
  readonly changes: readonly FieldChange[];
  /** For a Namespace or a CRD that was pulled ahead, the user that it was pulled ahead of. */
  readonly hoistedFor: ResourceId | null;
}

/** Its prunes come first, then its applies in order. */
export interface Step extends StepId {
  readonly tasks: readonly Task[];
}

/** Set on a render that a sync makes again for itself, with keys or against the cluster. */
export interface AtSync {
  /** Names its inputs, where an edit of those may change nothing but what the sync renders. */
  readonly inputs: string | null;
  /** Whole objects may be missing. */
  readonly isPartial: boolean;
  /** The files that call `lookup`. Null unless a chart asks about the cluster or its release. */
  readonly lookups: readonly string[] | null;
}

/** Which run of a chart this is, as Helm counts them. */
export interface HelmRevision {
  readonly revision: number;
  readonly upgrade: boolean;
}

/** Holds whole objects, Secrets included. What is shown or stored is a Review. */
export interface Plan {
  readonly target: Target;
  /** Everything rendered, in order, duplicates and objects that are never applied included. */
  readonly head: readonly Resource[];
  /** Null for a first install. */
  readonly base: readonly Resource[] | null;
  /** PreSync, Sync, PostSync and SyncFail. */
  readonly steps: readonly Step[];
  /** PreDelete and PostDelete. */
  readonly deleteHooks: readonly Step[];
  /** Hooks of the base that are gone. Nothing prunes them. */
  readonly removedHooks: readonly Resource[];
  /** What its run will delete, where a cluster was asked. */
  readonly deletions?: readonly Deletion[];
  /** Whether anything differs from the base, hooks included. */
  readonly changed: boolean;
  /** Masks the credentials in a field's text, and copies of the secret values of either side. */
  readonly redact: Redactor;
  readonly atSync?: AtSync;
  /** Under Helm's lifecycle, whether the upgrade hooks run, and not the install hooks. */
  readonly upgrade: boolean;
  /** Names what the head deploys, hooks included, whatever the base. After a dot comes what its objects do not show. */
  readonly renderHash: string;
  /** Names the whole plan. Targets with equal plans share it. */
  readonly hash: string;
}

/** Whether a record's hash is of this render. An earlier release recorded no more than the part before the dot. */
export function isRecordOf(recorded: string | undefined, renderHash: string): boolean {
  return recorded === renderHash || renderHash.startsWith(`${recorded}.`);
}

/** `Sync 1`, as checks and reports name a step. */
export function stepName(step: StepId): string {
  return `${step.phase} ${step.wave}`;
}

export function isRemoval(task: { readonly action: Action }): boolean {
  return task.action === 'prune' || task.action === 'orphan';
}

export function tasksOf(steps: readonly Step[]): Task[] {
  const tasks: Task[] = [];
  // Many rules call this, and flatMap is several times slower.
  for (const step of steps) for (const task of step.tasks) tasks.push(task);
  return tasks;
}
