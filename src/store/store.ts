import { randomBytes } from 'node:crypto';
import type { User } from '../forge/forge.ts';
import { type RepoInfo, type RepoRef, stateKey } from '../forge/forge.ts';
import type { Drift } from '../progress/events.ts';
import type { CommandResult } from '../report/command-reply.ts';
import type { Arrival } from '../status/arrival.ts';
import type { TargetStatus } from '../status/status.ts';
import { createAudit } from './audit.ts';
import { createConfirmations } from './confirmations.ts';
import { createJobs } from './jobs.ts';
import { takeLock } from './lock.ts';
import { createMetrics } from './metrics.ts';
import { Outbox } from './outbox.ts';
import type { Redis } from './redis.ts';
import { nextSequence, proveWrite, redisKey, table } from './redis.ts';
import { createRepositories } from './repositories.ts';
import type { StoredReview } from './reviews.ts';
import type { Rollout } from './rollouts.ts';
import { Rollouts } from './rollouts.ts';
import * as schemas from './schemas.ts';

/** What a link opens. */
export type PageSubject = { readonly repo: RepoRef } & (
  | { readonly pull: number }
  | { readonly rollout: string }
);

/** What the last drift check found, and how often self-heal has tried since the target was last in sync. */
export interface Observation {
  readonly sync: TargetStatus['sync'];
  readonly checkedAt: string;
  readonly drift: readonly Drift[];
  readonly renderHash: string;
  readonly heals: number;
  readonly healedAt: number;
}

/** A repository's status, as a worker last read it from the clusters. */
export interface Snapshot {
  readonly targets: readonly TargetStatus[];
  /** When the reading began, by Redis's clock and by the worker's. */
  readonly sequence: number;
  readonly readAt: number;
  readonly tookMs: number;
}

/** An override that waits for `/confirm`. Its draft is null once it has been used. */
export interface PendingOverride {
  readonly at: number;
  readonly environment: string;
  readonly draft: (Pick<Rollout, 'kind' | 'commit'> & Partial<Rollout>) | null;
}

export const SESSION_MS = 8 * 3_600_000;

export interface Visit {
  readonly at: number;
  /** The forge's mark of the repository's activity. */
  readonly activity: string | null;
  /** When that mark last changed, or zero. */
  readonly activeAt: number;
  /** Whether it has deployed anything. Null until it has been fetched. */
  readonly deploys: boolean | null;
}

export type Store = ReturnType<typeof createStore>;

/** All that Redis holds. None of it is needed for safety: that is in the clusters. */
export function createStore(redis: Redis, keepMs: number) {
  const pages = table<PageSubject>(redis, 'page', schemas.page, keepMs);
  const tokens = table<{ readonly token: string }>(redis, 'page-token', schemas.pageToken, keepMs);
  return {
    jobs: createJobs(redis),
    outbox: new Outbox(redis, keepMs),
    rollouts: new Rollouts(redis, keepMs),
    metrics: createMetrics(redis),
    audit: createAudit(redis, keepMs),
    /** By `repository#number`. */
    reviews: table<StoredReview>(redis, 'review', schemas.review, keepMs),
    repositories: createRepositories(redis, keepMs),
    repos: table<RepoInfo>(redis, 'repo', schemas.repoInfo, keepMs),
    /** By `repository@commit`: when wavegate first heard of it. `at` is 0 for one that was there at `foundAt`. */
    pushes: table<{ readonly at: number; readonly foundAt?: number }>(redis, 'push', schemas.push, keepMs),
    confirmations: createConfirmations(redis, keepMs),
    observations: table<Observation>(redis, 'observed', schemas.observation, keepMs),
    /** By repository. */
    snapshots: table<Snapshot>(redis, 'snapshot', schemas.snapshot, keepMs),
    /** By repository: when its status was last known to have changed. */
    outdated: table<{ readonly sequence: number }>(redis, 'outdated', schemas.sequenced, keepMs),
    /** By `repository BRANCH`: the last tip whose changes to Argo CD's and Flux's apps were followed. */
    followed: table<{ readonly commit: string }>(redis, 'followed', schemas.followed, keepMs),
    /** By repository: those that have apps, and so a place on the dashboard. */
    shown: table<{ readonly ref: RepoRef }>(redis, 'shown', schemas.repository, keepMs),
    arrivals: table<Arrival>(redis, 'arrival', schemas.arrival, 60_000),
    /** By a digest of the cookie. */
    sessions: table<{ readonly forge: string; readonly user: User }>(
      redis,
      'session',
      schemas.session,
      SESSION_MS,
    ),
    /** By repository and conversation. */
    overrides: table<PendingOverride>(redis, 'override', schemas.override, 3_600_000),
    /** Facts that only ever become true: a command was handled, an environment has started on a cluster. */
    marks: table<object>(redis, 'mark', schemas.mark, keepMs),
    /** By `repository#number`: the head whose plan check was last set to running. */
    reviewing: table<{ readonly head: string; readonly sequence: number }>(
      redis,
      'reviewing',
      schemas.reviewing,
      keepMs,
    ),
    /** By repository: when the search for what a loss of Redis's data left behind began, and whether it is over. */
    recoveries: table<{ readonly since: number; readonly done: boolean }>(
      redis,
      'recovery',
      schemas.recovery,
      keepMs,
    ),
    /** By repository: the time from which its comments have yet to be searched for missed commands. */
    commentCursors: table<{ readonly from: number }>(redis, 'comment-cursor', schemas.commentCursor, keepMs),
    /** By repository: what the catch-up last saw of it. */
    visits: table<Visit>(redis, 'visit', schemas.visit, keepMs),
    /** Under `all`: the repositories that the last catch-up found in the clusters. */
    registered: table<{ readonly ids: readonly string[] }>(redis, 'registered', schemas.registered, keepMs),
    /** By the id of a command that came with no comment. */
    answers: table<{ readonly result: CommandResult }>(redis, 'answer', schemas.answer, keepMs),
    pages,
    lock: (name: string, leaseMs: number) => takeLock(redis, name, leaseMs),
    sequence: (): Promise<number> => nextSequence(redis),
    ping: (): Promise<string> => proveWrite(redis),

    /** The same unguessable token for the same subject. */
    async tokenFor(subject: PageSubject): Promise<string> {
      const id = `${stateKey(subject.repo)} ${'pull' in subject ? subject.pull : subject.rollout}`;
      const fresh = randomBytes(24).toString('base64url');
      await tokens.create(id, { token: fresh });
      const token = (await tokens.get(id))?.token ?? fresh;
      await pages.put(token, subject);
      return token;
    },

    /** How often this has happened in the current window, this time included. */
    async tally(name: string, windowMs: number): Promise<number> {
      const key = redisKey(redis, 'tally', name);
      const [, [, count] = []] =
        (await redis.multi().set(key, 0, 'PX', Math.ceil(windowMs), 'NX').incr(key).exec()) ?? [];
      return Number(count);
    },
  };
}
