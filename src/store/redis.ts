import type { Cluster, Redis as Server } from 'ioredis';
import type { ZodType } from 'zod';

export type Redis = Server | Cluster;

/** In cluster mode the braces keep every key in one slot, which the scripts need. */
export const prefixOf = (redis: Redis): string => (redis.isCluster ? '{wavegate}' : 'wavegate');

export function redisKey(redis: Redis, ...parts: readonly (string | number)[]): string {
  return [prefixOf(redis), ...parts].join(':');
}

/** Writes two keys in one script, as jobs do. A replica, a full server and a sharded proxy all answer a ping. */
export async function proveWrite(redis: Redis): Promise<string> {
  const script = "for _, key in ipairs(KEYS) do redis.call('SET', key, 1, 'PX', 1000) end return 'OK'";
  return String(await redis.eval(script, 2, redisKey(redis, 'probe', 1), redisKey(redis, 'probe', 2)));
}

/** Every stored value carries its format's version. */
export function encode(value: object): string {
  return JSON.stringify({ ...value, version: 1 });
}

function parsed(text: string) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** Null for a damaged value. Nothing in Redis is needed for safety, so that counts as lost, and is made anew. */
export function decode<T>(text: string | null, schema: ZodType): T | null {
  const value = text === null ? null : parsed(text);
  if (value?.version > 1)
    throw new Error(
      `Redis holds a value of format ${value?.version}, which a newer wavegate wrote. Upgrade this process.`,
    );
  return value?.version === 1 && schema.safeParse(value).success ? value : null;
}

/** Redis's own clock in microseconds, which orders the work of all processes and survives the loss of its data. */
export async function nextSequence(redis: Redis): Promise<number> {
  // With a key, so that in cluster mode it is always the same server's.
  const time = await redis.eval("return redis.call('TIME')", 1, redisKey(redis));
  const [seconds, micros] = Array.isArray(time) ? time : [];
  return Number(seconds) * 1e6 + Number(micros);
}

export interface Table<T> {
  get(id: string): Promise<T | null>;
  getAll(ids: readonly string[]): Promise<T[]>;
  put(id: string, value: T): Promise<void>;
  /** False if there is one already. */
  create(id: string, value: T): Promise<boolean>;
}

/** Values of one kind, each kept for `keepMs` after its last write. */
export function table<T extends object>(
  redis: Redis,
  name: string,
  schema: ZodType,
  keepMs: number,
): Table<T> {
  return {
    async get(id) {
      return decode<T>(await redis.get(redisKey(redis, name, id)), schema);
    },
    async getAll(ids) {
      const texts = ids.length > 0 ? await redis.mget(ids.map((id) => redisKey(redis, name, id))) : [];
      return texts.flatMap((text) => decode<T>(text, schema) ?? []);
    },
    async put(id, value) {
      await redis.set(redisKey(redis, name, id), encode(value), 'PX', keepMs);
    },
    async create(id, value) {
      return (await redis.set(redisKey(redis, name, id), encode(value), 'PX', keepMs, 'NX')) !== null;
    },
  };
}
