import type { Role } from '../config/repo-config.ts';
import type { GitAccess } from '../source/source.ts';

/** Enough to reach a repository again. It goes into job payloads, so it holds no credential. */
export interface RepoRef {
  /** The `name` of the Forge that serves it. */
  readonly forge: string;
  /** `host/path`, in lower case, as projects list it: `github.com/acme/shop`. */
  readonly name: string;
  /** The forge's own handle, opaque to everything else. */
  readonly handle: string;
  /** `host#number`, which outlasts a rename and a transfer. Values of format 1 have none. */
  readonly id?: string;
  /** What Redis keeps the repository's state under, once a job has looked that up. */
  readonly key?: string;
  /** Its earlier names that no other repository has taken. */
  readonly formerNames?: readonly string[];
}

/** Names a repository's state in Redis. Unlike its name, this does not change. */
export const stateKey = (repo: RepoRef): string => repo.key ?? repo.name;

export interface User {
  readonly id: string;
  readonly login: string;
}

/** A pull request's or an issue's conversation. */
export interface Thread {
  readonly kind: 'pull' | 'issue';
  readonly number: number;
}

/** A hint that something changed. Jobs read the current state themselves. */
export type ForgeEvent = { readonly repo: RepoRef } & Happening;

type Happening =
  /** Opened, reopened, pushed to, retargeted, approved or unapproved, closed, merged, or its check re-run. */
  | { readonly type: 'pull-request'; readonly number: number }
  /** The pull request's checks were lost, for instance to a new pipeline, and must be posted again. */
  | { readonly type: 'checks-reset'; readonly number: number }
  /** The same, where the forge names only the commit. It concerns each open pull request with that head. */
  | { readonly type: 'commit-checks-reset'; readonly commit: string }
  | { readonly type: 'push'; readonly branch: string; readonly commit: string }
  | ({ readonly type: 'merge-group' } & MergeGroup)
  /** Someone asks for a check again that is of no pull request. Without a name, for all of the commit's. */
  | { readonly type: 'rerun'; readonly commit: string; readonly name: string | null; readonly author: User }
  /** Only new comments by people: never an edit, a system note or any bot's. */
  | ({ readonly type: 'comment' } & NewComment);

/** The commit that a merge queue tries. */
export interface MergeGroup {
  readonly branch: string;
  readonly base: string;
  readonly head: string;
  readonly ref: string;
  readonly pulls: readonly number[];
}

export interface NewComment {
  readonly thread: Thread;
  readonly id: string;
  readonly author: User;
  readonly body: string;
  readonly createdAt: number;
  /** The pull request's head when the comment was made, where the forge says. */
  readonly head: string | null;
}

export interface ListedComment extends NewComment {
  /** `other` is another bot's comment, a system note, or a comment that has been edited, by whomever. */
  readonly by: 'person' | 'wavegate' | 'other';
}

export type Delivery =
  | { readonly accepted: true; readonly id: string; readonly events: readonly ForgeEvent[] }
  | { readonly accepted: false; readonly status: 400 | 401; readonly reason: string };

export interface PullRequest {
  readonly number: number;
  readonly state: 'open' | 'closed' | 'merged';
  readonly author: User;
  readonly head: string;
  /** The ref of the base repository that holds `head`. */
  readonly headRef: string;
  readonly baseBranch: string;
  readonly fromFork: boolean;
  readonly labels: readonly string[];
  /** The commit that landed, once merged. */
  readonly mergeCommit: string | null;
}

export interface RepoInfo {
  /** As in RepoRef. */
  readonly id: string;
  readonly defaultBranch: string;
  readonly isPublic: boolean;
  readonly webUrl: string;
  /** Every URL by which manifests may name it. */
  readonly cloneUrls: readonly string[];
}

export interface Annotation {
  readonly file: string;
  readonly line: number;
  readonly level: 'error' | 'warning' | 'note';
  readonly title: string;
  readonly message: string;
}

/** `skipped` and `cancelled` are for steps and rollouts. The plan's check ends only in success or failure. */
export type CheckState = 'queued' | 'running' | 'success' | 'failure' | 'cancelled' | 'skipped';

export interface Check {
  readonly commit: string;
  readonly name: string;
  readonly state: CheckState;
  /** One plain line. The adapter shortens it, and the name, to its forge's limits. */
  readonly title: string;
  /** Markdown, within `checkBodyBytes`. */
  readonly body: string;
  readonly url: string | null;
  readonly annotations: readonly Annotation[];
  /** The open pull request whose merge it gates, or else the branch that the commit is on. */
  readonly on: { readonly pull: number } | { readonly branch: string };
}

export interface Deployment {
  /** The same key updates the same deployment. */
  readonly key: string;
  readonly environment: string;
  readonly commit: string;
  readonly on: Check['on'];
  /** `removed`: the environment is gone. */
  readonly state: 'running' | 'success' | 'failure' | 'cancelled' | 'removed';
  /** Set for a preview, with the address at which it serves if it has one. */
  readonly preview?: { readonly address: string | null };
  readonly description: string;
  readonly url: string | null;
}

export interface Comment {
  readonly thread: Thread;
  /** Finds the bot's own comment again. The adapter hides it in the body. */
  readonly marker: string;
  /** Markdown, within `commentBytes`. */
  readonly body: string;
  /** Edit it if it exists, and otherwise do nothing. */
  readonly onlyIfExists: boolean;
}

/** What the adapter learned from a write (an id), so that the next write of the same thing costs less. */
export type ExternalId = string | null;

export interface Capabilities {
  readonly commentBytes: number;
  /** 0 where a check is one line and a link. */
  readonly checkBodyBytes: number;
  readonly annotations: boolean;
  readonly deployments: boolean;
  /** Every check on a pull request's head gates its merge, so a pre-merge run sets none. */
  readonly checksGateMerge: boolean;
  /** Writes that one account may make, kept below the forge's own limits. */
  readonly writesPerMinute: number;
  readonly writesPerHour: number;
}

/** One repository. Every write is idempotent, with or without a stored id, and none is retried here. */
export interface RepoApi {
  /** Names the rate limit that this repository's writes count against. */
  readonly quota: string;
  info(): Promise<RepoInfo>;
  gitAccess(): Promise<GitAccess>;
  pullRequest(number: number): Promise<PullRequest | null>;
  openPullRequests(): Promise<readonly PullRequest[]>;
  /** In any state, the one that changed last first. `most` is within one page. */
  recentPullRequests(most: number): Promise<readonly PullRequest[]>;
  /** The merged pull request that landed a commit. */
  pullRequestOf(commit: string): Promise<PullRequest | null>;
  /** Who approves the pull request's present head. An approval that may be of an older commit is left out. */
  approvers(pull: PullRequest): Promise<readonly User[]>;
  roleOf(user: User): Promise<Role>;
  /** `org/team`, or a group's full path. */
  isMember(user: User, team: string): Promise<boolean>;
  /** The comments written on any pull request or issue from this time on, and perhaps some older ones. */
  commentsSince(time: number): Promise<readonly ListedComment[]>;
  ensureComment(comment: Comment, receipt: ExternalId): Promise<ExternalId>;
  react(thread: Thread, commentId: string, reaction: 'seen' | 'refused'): Promise<void>;
  setCheck(check: Check, receipt: ExternalId): Promise<ExternalId>;
  /** The bot's own checks on a commit, under the names that they have on the forge. */
  checks(commit: string): Promise<readonly { readonly name: string; readonly state: CheckState }[]>;
  setDeployment(deployment: Deployment, receipt: ExternalId): Promise<ExternalId>;
  /** Whether the credentials have each right, and whether `check` really blocks a merge. */
  diagnose(check: string, branches?: readonly string[]): Promise<readonly Diagnosis[]>;
}

export interface Diagnosis {
  readonly subject: string;
  readonly ok: boolean;
  /** For a failure, how to fix it. */
  readonly message: string;
}

/** How people sign in with their account on a forge, by OAuth. */
export interface SignIn {
  readonly title: string;
  readonly clientId: string;
  readonly clientSecret: string;
  readonly authorizeUrl: string;
  readonly tokenUrl: string;
  readonly userUrl: string;
  readonly scope: string;
  /** The least role that may read a repository's files. */
  readonly readerRole: Role;
}

export interface Forge {
  /** Null unless the operator has given an OAuth client. */
  readonly signIn: SignIn | null;
  /** What follows a repository's web address, before a pull request's number and before a commit's id. */
  readonly webPaths: { readonly pull: string; readonly commit: string };
  /** Also the middle of its webhook route, `/api/<name>/webhooks`. */
  readonly name: string;
  readonly capabilities: Capabilities;
  /** Verifies and reads a webhook. An event that wavegate ignores is accepted, with no events. */
  receive(headers: Readonly<Record<string, string | undefined>>, body: Buffer): Promise<Delivery>;
  /** Every repository that the credentials are installed on. */
  repositories(): Promise<readonly RepoRef[]>;
  /** By repository id, as last listed: a mark that changes with each push, and on some forges with more. */
  activity(): ReadonlyMap<string, string>;
  /** What a branch stands for, if it is one of a merge queue. */
  mergeGroupAt?(branch: string, head: string): MergeGroup | null;
  repo(ref: RepoRef): RepoApi;
  /** Requests left in the forge's own limit, by quota, as last heard. */
  remainingQuota(): ReadonlyMap<string, number>;
}

export class ForgeError extends Error {
  override readonly name = 'ForgeError';
  /** `limited` and `unavailable` pass; `refused` will not until someone acts, and the message says how. */
  readonly kind: 'limited' | 'unavailable' | 'refused';
  readonly retryAfterMs: number | null;

  constructor(kind: ForgeError['kind'], message: string, retryAfterMs: number | null = null) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
  }
}

export const PLAN_CHECK = 'wavegate/plan';
