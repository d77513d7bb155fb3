import type { Logger } from 'pino';
import type { Clock } from '../common/clock.ts';
import type { ServerConfig } from '../config/server-config.ts';
import type { Forge, RepoRef } from '../forge/forge.ts';
import type { Store } from '../store/store.ts';
import type { Validator } from '../validate/validator.ts';
import type { ClusterPool } from './clusters.ts';
import type { Sources } from './sources.ts';

/** What the use cases work with. */
export interface Bot {
  readonly config: ServerConfig;
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly forges: readonly Forge[];
  readonly store: Store;
  readonly clusters: ClusterPool;
  readonly sources: Sources;
  /** The private API server that reviews share. Null in the `schema` mode. */
  readonly validator: Validator | null;
  readonly clock: Clock;
  /** Bound to the job and its delivery. */
  readonly log: Logger;
  readonly delivery: string | null;
  /** The process is shutting down: running work stops and releases its Leases, so that another worker takes it. */
  readonly stop: AbortSignal;
}

export function forgeOf(bot: Pick<Bot, 'forges'>, repo: RepoRef): Forge {
  const forge = bot.forges.find(({ name }) => name === repo.forge);
  if (!forge) throw new Error(`This process has no credentials for ${repo.forge}, which ${repo.name} is on.`);
  return forge;
}

export function timeOf(bot: Pick<Bot, 'clock'>): string {
  return new Date(bot.clock.now()).toISOString();
}
