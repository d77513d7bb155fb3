import type { Applier, TargetId } from '../config/app.ts';
import type { VersionChange } from '../manifest/image.ts';
import type { FieldChange, StepId } from '../plan/plan.ts';
import type { Drift, PlannedResource, Refusal } from '../progress/events.ts';
import type { Risk } from '../risk/risk.ts';
import type { ResolvedSources } from '../source/source.ts';
import type { ChangedFile } from '../source/tree/changed.ts';
import type { ValidationMode } from '../validate/validator.ts';
import type { Note } from './notes.ts';

export interface ReviewedResource extends PlannedResource {
  /** Whether the base has it. A hook with no changes that the base has is an unchanged hook. */
  readonly inBase: boolean;
  readonly changes: readonly FieldChange[];
  /** Masked unified hunks (`@@` headers, three lines of context). Null if unchanged, or not asked for. */
  readonly diff: string | null;
  /** Its own phase and wave in the base, if they differ now. */
  readonly movedFrom: StepId | null;
  /** `Kind/name` of the user that this Namespace or CRD was pulled ahead of. */
  readonly hoistedFor: string | null;
  /** What its step waits for: `completion`, `rollout`, `health`, `deletion`, or nothing. */
  readonly waitsFor: 'completion' | 'rollout' | 'health' | 'deletion' | null;
}

export interface ReviewedStep extends StepId {
  readonly resources: readonly ReviewedResource[];
}

/** What the cluster itself said. */
export type LiveResult =
  | { readonly checked: false; readonly reason: string }
  | {
      readonly checked: true;
      /** Each is also a `dry-run-refused` risk. */
      readonly refused: number;
      readonly deferred: readonly Refusal[];
      readonly drift: readonly Drift[];
    };

/** What a confirmation that is given on a review is bound to, beside its target and its pull request. */
export interface Binding {
  /** Names what the change does to the object. */
  readonly content: string;
  /** The live objects that would go. Null if no cluster was asked. */
  readonly uids: readonly string[] | null;
}

/** For the deletion of a whole app by Argo CD or Flux, which no plan of that app shows. */
export const NO_BINDING: Binding = { content: '', uids: null };

export interface ReviewedTarget extends TargetId {
  readonly namespace: string;
  readonly applier: Applier;
  /** `removed`: the app left the config. `unrendered`: it has no plan, and a risk says why. */
  readonly status: 'new' | 'changed' | 'unchanged' | 'removed' | 'unrendered';
  readonly hash: string;
  readonly steps: readonly ReviewedStep[];
  readonly deleteHooks: readonly ReviewedStep[];
  readonly removedHooks: readonly ReviewedResource[];
  readonly risks: readonly Risk[];
  readonly notes: readonly Note[];
  readonly live: LiveResult | null;
  /** For each risk that a confirmation lifts, by the confirmation's key. */
  readonly bindings?: Readonly<Record<string, Binding>>;
}

/** What merging does to one environment. */
export interface EnvironmentPlan {
  readonly name: string;
  /** `first`: its first rollout takes a command. `external`: Argo CD or Flux applies it. `other-branch`: this merge does not reach it. */
  readonly onMerge:
    | 'sync'
    | 'manual'
    | 'first'
    | 'held'
    | 'external'
    | 'other-branch'
    | 'offline'
    | 'preview';
  readonly after: readonly string[];
  /** Clusters, batch by batch. */
  readonly batches: readonly (readonly string[])[];
  /** The listed apps, level by level: those of one level run side by side. */
  readonly appOrder: readonly (readonly string[])[];
}

export type NotDeployedReason = 'docs' | 'ci' | 'test-data' | 'not-a-manifest';

/** `other-revision`: its app is pinned to a branch, tag or commit. `unknown`: wavegate could not tell. */
export type UncoveredReason = 'not-listed' | 'not-recursed' | 'other-revision' | 'unknown';

export type CoveredFile = ChangedFile & {
  /** The apps that read it, in the base or in the head. */
  readonly apps: readonly string[];
  /** Whether the render of any of those apps changes. Null if that is not known. */
  readonly changesRender: boolean | null;
} & (
    | { readonly status: 'read'; readonly reason: 'config' | 'defines-apps' | 'not-selected' | null }
    | { readonly status: 'not-deployed'; readonly reason: NotDeployedReason }
    | { readonly status: 'uncovered'; readonly reason: UncoveredReason }
  );

/** The account of a change. */
export interface Coverage {
  /** False if neither side has an app. */
  readonly appsFound: boolean;
  /** Every changed file. */
  readonly files: readonly CoveredFile[];
  /** Uncovered charts and kustomizations, each rendered by itself and named by its path. Their risks are the review's own. */
  readonly standalone: readonly ReviewedTarget[];
}

/** How far the objects were held against what an API server accepts. */
export interface ValidationSummary {
  readonly mode: ValidationMode;
  /** The kinds that were not validated, since nothing describes them. */
  readonly withoutSchema: readonly string[];
  /** What else could not be checked, and why, as sentences. */
  readonly limits: readonly string[];
}

/** What the sources outside the repository resolved to when a plan was made. */
export interface ShownSources {
  readonly at: string;
  readonly versions: ResolvedSources;
}

/** A plan as it is shown and stored: plain JSON, with no secret value in it. Its text is untrusted. */
export interface Review {
  /** Only in the bot's reviews. */
  readonly sources?: ShownSources;
  readonly blocking: boolean;
  /** Those of no one target. */
  readonly risks: readonly Risk[];
  readonly targets: readonly ReviewedTarget[];
  /** Only those with a listed target. */
  readonly environments: readonly EnvironmentPlan[];
  readonly notes: readonly Note[];
  /** Null without a base, and absent from a review that stopped early or is of format 1. */
  readonly coverage?: Coverage | null;
  /** Null if nothing was validated, and absent from a review of format 1. */
  readonly validation?: ValidationSummary | null;
  /** Absent from a review that stopped early or is of format 1. */
  readonly versions?: readonly VersionChange[];
  /** Names all the plans together. */
  readonly hash: string;
  /** The commit reviewed; null for a working tree. */
  readonly head: string | null;
}
