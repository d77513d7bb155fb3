// What Redis may hold. Each value is held against its schema as it is read.
// The schemas cover what decisions rest on. The parts that are only shown are taken as they are.
import { z } from 'zod';
import { ROLLOUT_KIND_IDS } from '../state/kinds.ts';

const shown = z.array(z.object({}));
const texts = z.array(z.string());
const thread = z.object({ kind: z.enum(['pull', 'issue']), number: z.number() });

const repoRef = z.object({
  forge: z.string(),
  name: z.string(),
  handle: z.string(),
  id: z.string().optional(),
  key: z.string().optional(),
  formerNames: texts.optional(),
});

export const rollout = z.object({
  id: z.string(),
  repo: repoRef,
  kind: z.enum(ROLLOUT_KIND_IDS),
  state: z.enum(['queued', 'waiting', 'running', 'succeeded', 'failed', 'cancelled', 'superseded']),
  environment: z.string(),
  branch: z.string(),
  commit: z.string(),
  actor: z.string().nullable(),
  automatic: z.boolean(),
  apps: texts.nullable(),
  force: z.boolean(),
  hooks: z.boolean(),
  to: z.string().nullable(),
  preMerge: z
    .object({ number: z.number(), base: z.string(), headRef: z.string(), changed: texts })
    .nullable(),
  pull: z.number().nullable(),
  reply: z.object({ thread, marker: z.string() }).nullable(),
  attempt: z.number(),
  runs: shown,
  createdAt: z.string(),
  endedAt: z.string().nullable(),
});

export const halt = z.object({ reason: z.enum(['cancelled', 'superseded']), by: z.string() });

export const review = z.object({
  sequence: z.number(),
  branch: z.string(),
  base: z.string().nullable(),
  head: z.string(),
  review: z.object({ blocking: z.boolean(), hash: z.string(), risks: shown, targets: shown }),
  shown: z.array(z.object({ at: z.number(), head: z.string(), hash: z.string(), deletions: texts })),
});

export const outboxMessage = z.object({
  repo: repoRef,
  write: z.object({ type: z.enum(['check', 'comment', 'deployment', 'reaction']) }),
});

export const confirmation = z.object({
  pull: z.number(),
  target: z.string(),
  key: z.string(),
  content: z.string().optional(),
});

export const auditEntry = z.object({
  time: z.string(),
  type: z.enum(['command', 'rollout']),
  repository: z.string(),
});
export const page = z.union([
  z.object({ repo: repoRef, pull: z.number() }),
  z.object({ repo: repoRef, rollout: z.string() }),
]);
export const pageToken = z.object({ token: z.string() });
export const repoInfo = z.object({ defaultBranch: z.string(), isPublic: z.boolean(), cloneUrls: texts });
export const repository = z.object({ ref: repoRef });
export const repositoryKey = z.object({ key: z.string() });
export const push = z.object({ at: z.number(), foundAt: z.number().optional() });
export const observation = z.object({ renderHash: z.string(), heals: z.number(), healedAt: z.number() });
export const snapshot = z.object({ targets: shown, sequence: z.number(), readAt: z.number() });
export const sequenced = z.object({ sequence: z.number() });
export const followed = z.object({ commit: z.string() });
export const arrival = z.object({ state: z.string(), message: z.string() });
export const session = z.object({ forge: z.string(), user: z.object({ id: z.string(), login: z.string() }) });
export const override = z.object({ at: z.number(), draft: z.object({ commit: z.string() }).nullable() });
export const visit = z.object({
  at: z.number(),
  activity: z.string().nullable(),
  activeAt: z.number(),
  deploys: z.boolean().nullable(),
});
export const registered = z.object({ ids: texts });
export const answer = z.object({ result: z.object({ type: z.string() }) });
export const mark = z.object({});
export const reviewing = z.object({ head: z.string(), sequence: z.number() });
export const recovery = z.object({ since: z.number(), done: z.boolean() });
export const commentCursor = z.object({ from: z.number() });
