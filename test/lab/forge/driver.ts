// One way to play the people on any forge. Tests and the demo use only this.
import type { Annotation, CheckState, Thread } from '../../../src/forge/forge.ts';
import type { Faults } from './faults.ts';
import type { LoggedRequest } from './front.ts';
import type { Webhook } from './webhooks.ts';

export type ForgeKind = 'github' | 'gitlab' | 'gitea';
export type LabRole = 'none' | 'read' | 'triage' | 'write' | 'maintain' | 'admin';
/** By path. Null deletes. */
export type Files = Readonly<Record<string, string | Uint8Array | null>>;
/** A bare number is a pull request. */
export type ThreadLike = Thread | number;

export const REQUIRED_CHECK = 'wavegate/plan';
export const DEFAULT_BRANCH = 'main';
export const USERS: Readonly<Record<string, LabRole>> = {
  author: 'write',
  maintainer: 'maintain',
  reviewer: 'write',
  reader: 'read',
  stranger: 'none',
};

export interface ShownComment {
  readonly id: string;
  readonly author: string;
  readonly byBot: boolean;
  readonly body: string;
}

export interface ShownCheck {
  readonly name: string;
  readonly state: CheckState;
  readonly title: string;
  readonly body: string;
  readonly url: string | null;
  readonly annotations: readonly Annotation[];
}

export interface ShownDeployment {
  readonly environment: string;
  readonly commit: string;
  readonly state: 'running' | 'success' | 'failure' | 'cancelled' | 'removed';
  readonly description: string;
  readonly url: string | null;
  /** Where the environment serves, if that was said. */
  readonly address?: string;
}

export type MergeResult = { merged: true; commit: string } | { merged: false; reason: string };

export interface PipelineOptions {
  /** The job's status; `success` unless set. */
  readonly job?: string;
  /** What it runs on; `merge-request` unless set. A fork's `branch` pipeline runs in the fork. */
  readonly on?: 'merge-request' | 'merged-result' | 'squashed-train' | 'branch';
  /** It has no job, as for invalid CI YAML or `[ci skip]`. */
  readonly jobless?: 'failed' | 'skipped';
}

export interface LabRepo {
  /** As in RepoRef. */
  readonly name: string;
  readonly cloneUrl: string;
  readonly webUrl: string;
  setRole(user: string, role: LabRole): Promise<void>;
  /** `team` is `org/team`. */
  addToTeam(team: string, user: string): Promise<void>;
  /** A new branch starts at `from`, a branch or a commit, or else at the default branch. */
  commit(branch: string, files: Files, options?: { from?: string; message?: string }): Promise<string>;
  tip(branch: string): Promise<string | null>;
  /** Moves a branch to any commit of the repository. */
  forcePush(branch: string, commit: string): Promise<void>;
  /** Renames the repository to `org/name`, or transfers it if `org` differs. `name` and the URLs follow. */
  rename(path: string): Promise<void>;
  /** With `fork`, the branch moves to the author's fork, and later commits to it go there. */
  openPull(
    branch: string,
    options?: { author?: string; base?: string; fork?: boolean; title?: string },
  ): Promise<number>;
  openIssue(options?: { author?: string }): Promise<number>;
  comment(thread: ThreadLike, user: string, body: string): Promise<string>;
  editComment(id: string, body: string): Promise<void>;
  deleteComment(id: string): Promise<void>;
  approve(number: number, user: string): Promise<void>;
  unapprove(number: number, user: string): Promise<void>;
  retarget(number: number, base: string): Promise<void>;
  setLabels(number: number, labels: readonly string[]): Promise<void>;
  /** Refused while the required check does not pass. */
  merge(number: number): Promise<MergeResult>;
  close(number: number): Promise<void>;
  pullState(number: number): Promise<'open' | 'closed' | 'merged'>;
  /** GitHub only. Returns the merge group's head, which lands once the required check passes on it. */
  enqueue(number: number): Promise<string>;
  /** GitHub only: the check's Re-run button. */
  rerun(commit: string, name: string, user?: string): Promise<void>;
  /** GitLab only: a new CI pipeline for the merge request, with one job. Returns its id. */
  runPipeline(number: number, options?: PipelineOptions): Promise<number>;
  comments(thread: ThreadLike): Promise<ShownComment[]>;
  /** `seen` and `refused`. */
  reactions(commentId: string): Promise<string[]>;
  /** The newest of each name. */
  checks(commit: string): Promise<ShownCheck[]>;
  /** Oldest first. */
  deployments(): Promise<ShownDeployment[]>;
  /** After each write by the bot to this repository. Returns a function that ends the listening. */
  onChange(listener: () => void): () => void;
}

export interface RepoOptions {
  readonly public?: boolean;
  /** Whether REQUIRED_CHECK blocks merges into the default branch. True unless set. */
  readonly requireCheck?: boolean;
}

export interface Limits {
  readonly writesPerMinute?: number;
  readonly writesPerHour?: number;
  readonly requestsPerMinute?: number;
  readonly requestsPerHour?: number;
}

export interface ForgeOptions {
  /** Unless set, nothing is limited and `env` lifts the bot's own pace. `real` is the hosted forge's. */
  readonly limits?: Limits | 'real';
}

export interface LabForge {
  readonly kind: ForgeKind;
  /** The variables for `forgesFromEnv`. */
  readonly env: Readonly<Record<string, string>>;
  readonly url: string;
  /** What a real forge would have rejected or regretted, such as a quick action run from the bot's text. */
  readonly violations: string[];
  /** The bot's API requests. */
  readonly requests: LoggedRequest[];
  readonly webhooks: readonly Webhook[];
  readonly faults: Faults;
  /** Gitea only: where and how a person signs in. */
  readonly login?: { readonly url: string; readonly user: string; readonly password: string };
  /** Gitea only: makes an OAuth client for a server, and gives its variables. */
  signInAt?(serverBaseUrl: string): Promise<Record<string, string>>;
  /** Webhooks go to `<serverBaseUrl>/api/<kind>/webhooks`. Those sent before the first call are lost. */
  deliverTo(serverBaseUrl: string): void;
  /** Resolves once the webhooks sent so far are answered, dropped or held. Gitea sends its own a little later. */
  delivered(): Promise<void>;
  /** `path` is `org/name`; GitLab also takes subgroups. */
  createRepo(path: string, files: Files, options?: RepoOptions): Promise<LabRepo>;
  /** Everything that the bot ever wrote, edits included. */
  allText(): string;
  onChange(listener: () => void): () => void;
  stop(): Promise<void>;
}

export function threadOf(thread: ThreadLike): Thread {
  return typeof thread === 'number' ? { kind: 'pull', number: thread } : thread;
}

const STARTERS = {
  github: async () => (await import('./github/github.ts')).startGitHub,
  gitlab: async () => (await import('./gitlab/gitlab.ts')).startGitLab,
  gitea: async () => (await import('./gitea/gitea.ts')).startGitea,
};

export async function startForge(kind: ForgeKind, options: ForgeOptions = {}): Promise<LabForge> {
  return (await STARTERS[kind]())(options);
}
