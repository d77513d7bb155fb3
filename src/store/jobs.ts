import { Queue } from 'bullmq';
import { digest } from '../common/digest.ts';
import type { Role } from '../config/repo-config.ts';
import type { ForgeEvent, RepoRef, User } from '../forge/forge.ts';
import type { Redis } from './redis.ts';
import { prefixOf } from './redis.ts';

type EventOf<Type extends ForgeEvent['type']> = Omit<Extract<ForgeEvent, { type: Type }>, 'type'>;

export interface Notice {
  readonly event: 'failure' | 'success' | 'drift' | 'override';
  readonly repository: string;
  readonly environment: string;
  readonly commit: string | null;
  readonly apps: readonly string[];
  readonly summary: string;
  readonly url: string | null;
  readonly time: string;
}

/** A job names what to look at. It reads the current state when it starts, so a late or doubled one is harmless. */
export type Job =
  /** `repost` sends the stored check again; `afresh` sends the new result even if it is the same. */
  | {
      readonly type: 'review';
      readonly repo: RepoRef;
      readonly number: number;
      readonly repost?: boolean;
      readonly afresh?: boolean;
    }
  /** The forge has lost the plan check of the pull requests with this head. */
  | { readonly type: 'repost'; readonly repo: RepoRef; readonly commit: string }
  | ({ readonly type: 'merge-group'; readonly afresh?: boolean } & EventOf<'merge-group'>)
  | ({ readonly type: 'rerun'; readonly id: string; readonly receivedAt: number } & EventOf<'rerun'>)
  /** A command of the HTTP API. Its token has a role, and no account on the forge. */
  | {
      readonly type: 'request';
      readonly repo: RepoRef;
      readonly id: string;
      readonly author: User;
      readonly role: Role;
      readonly body: string;
      readonly receivedAt: number;
    }
  /** Without a commit it looks at the tip, and also takes up a rollout that could not run before. */
  | {
      readonly type: 'push';
      readonly repo: RepoRef;
      readonly branch: string;
      readonly commit: string | null;
      /** An environment that has left the tip, so that a rollout which ended well is taken up too. */
      readonly strayed?: string;
    }
  /** `missed` was found on the forge, and did not come by a webhook. */
  | ({
      readonly type: 'command';
      readonly receivedAt: number;
      readonly missed?: boolean;
    } & EventOf<'comment'>)
  | { readonly type: 'rollout'; readonly id: string }
  | { readonly type: 'deliver'; readonly quota: string }
  | { readonly type: 'catch-up'; readonly repo: RepoRef | null }
  | { readonly type: 'drift'; readonly repo: RepoRef }
  | { readonly type: 'status'; readonly repo: RepoRef }
  /** Whether a commit has arrived. The answer is stored under `id`. */
  | {
      readonly type: 'arrival';
      readonly repo: RepoRef;
      readonly id: string;
      readonly environment: string;
      readonly commit: string;
      readonly app?: string;
    }
  /** Brings a pull request's preview instances to what it asks for now. */
  | { readonly type: 'preview'; readonly repo: RepoRef; readonly number: number }
  | { readonly type: 'notify'; readonly channel: number; readonly notice: Notice; readonly repo?: RepoRef }
  | { readonly type: 'timer'; readonly job: Job };

export type JobOf<Type extends Job['type']> = Extract<Job, { type: Type }>;

export interface StoredJob {
  readonly version: 1;
  /** The webhook that it stems from, for the logs. */
  readonly delivery: string | null;
  readonly job: Job;
}

const QUEUES = ['review', 'control', 'rollout', 'outbox'] as const;
export type QueueName = (typeof QUEUES)[number];

const QUEUE_OF: Readonly<Record<Job['type'], QueueName>> = {
  review: 'review',
  'merge-group': 'review',
  repost: 'control',
  push: 'control',
  command: 'control',
  rerun: 'control',
  request: 'control',
  'catch-up': 'control',
  status: 'control',
  arrival: 'control',
  preview: 'control',
  rollout: 'rollout',
  drift: 'rollout',
  deliver: 'outbox',
  notify: 'outbox',
  timer: 'outbox',
};

export function readJob(stored: StoredJob): StoredJob {
  if (stored.version !== 1)
    throw new Error(`This job has format ${stored.version}, which a newer wavegate wrote.`);
  return stored;
}

const ATTEMPTS = 12;

function keyOf(job: Job): string {
  const repo = 'repo' in job && job.repo ? (job.repo.id ?? job.repo.name) : undefined;
  return digest(job.type === 'command' ? `command ${repo} ${job.id}` : JSON.stringify({ ...job, repo }));
}

export interface Jobs {
  /** Equal jobs merge while one waits, and go one at a time. */
  add(job: Job, delivery?: string | null): Promise<void>;
  /** Adds the job after a time. Until then it absorbs no equal one. A job has one timer: a new one replaces the old. */
  later(job: Job, ms: number): Promise<void>;
  depths(): Promise<{ queue: QueueName; waiting: number; active: number; oldestMs: number }[]>;
  close(): Promise<void>;
}

export function createJobs(redis: Redis): Jobs {
  const queues = new Map(
    QUEUES.map((name) => [name, new Queue<StoredJob>(name, { connection: redis, prefix: prefixOf(redis) })]),
  );
  // The connection reports its own errors.
  for (const queue of queues.values()) queue.on('error', () => {});
  const options = {
    attempts: ATTEMPTS,
    backoff: { type: 'custom' },
    removeOnComplete: true,
    removeOnFail: true,
  };
  return {
    async add(job, delivery = null) {
      const deduplication = { id: keyOf(job), keepLastIfActive: true };
      await queues
        .get(QUEUE_OF[job.type])
        ?.add(job.type, { version: 1, delivery, job }, { ...options, deduplication });
    },
    async later(job, ms) {
      const stored = { version: 1, delivery: null, job: { type: 'timer', job } } as const;
      const deduplication = { id: keyOf(stored.job), replace: true, keepLastIfActive: true };
      await queues
        .get(QUEUE_OF.timer)
        ?.add('timer', stored, { ...options, deduplication, delay: Math.max(Math.ceil(ms), 1) });
    },
    depths: () =>
      Promise.all(
        [...queues].map(async ([name, queue]) => {
          const [{ waiting = 0, active = 0 }, [oldest]] = await Promise.all([
            queue.getJobCounts('waiting', 'active'),
            queue.getWaiting(0, 0),
          ]);
          return { queue: name, waiting, active, oldestMs: oldest ? Date.now() - oldest.timestamp : 0 };
        }),
      ),
    async close() {
      await Promise.all([...queues.values()].map((queue) => queue.close()));
    },
  };
}
