// Paces a sequence: the next move comes once the bot has nothing left to do. No judge uses this.
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { eventually } from '../../test/lab/eventually.ts';
import type { Stage } from '../stage.ts';

/** A job that is due later than this is waiting for something that only a later move brings. */
const SOON_MS = 3000;
/** The queues are read one after another, and a job may pass between two of them meanwhile. */
const QUIET_LOOKS = 4;

export function watchIdle({ bot, forge }: Stage) {
  const connection = new Redis(bot.redis.url, { maxRetriesPerRequest: null });
  const queues = ['review', 'control', 'rollout', 'outbox'].map(
    (name) => new Queue(name, { connection, prefix: 'wavegate' }),
  );
  async function isBusy(queue: Queue): Promise<boolean> {
    const [count, delayed] = await Promise.all([
      queue.getJobCountByTypes('waiting', 'active'),
      queue.getDelayed(),
    ]);
    return count > 0 || delayed.some((job) => job && job.timestamp + job.delay < Date.now() + SOON_MS);
  }
  return {
    async idle(): Promise<void> {
      await forge.delivered();
      let looks = 0;
      await eventually(
        async () => {
          looks = (await Promise.all(queues.map(isBusy))).includes(true) ? 0 : looks + 1;
          return looks >= QUIET_LOOKS;
        },
        'the bot to finish its work',
        300_000,
      );
    },
    async stop(): Promise<void> {
      await Promise.all(queues.map((queue) => queue.close()));
      connection.disconnect();
    },
  };
}
