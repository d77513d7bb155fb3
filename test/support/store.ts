import { connectRedis } from '../../src/store/connect.ts';
import { createStore } from '../../src/store/store.ts';
import { startRedis } from '../lab/redis.ts';

/** A store on a Redis of its own. */
export async function startStore() {
  const server = await startRedis();
  const redis = await connectRedis(server.url, 'patient', () => {});
  const store = createStore(redis, 3_600_000);
  async function stop() {
    await store.jobs.close();
    redis.disconnect();
    await server.stop();
  }
  return { redis, store, stop };
}
