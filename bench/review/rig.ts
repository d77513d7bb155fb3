import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { type ControlPlane, mergeKubeconfigs } from '../../test/lab/control-plane.ts';
import { type LabForge, startForge } from '../../test/lab/forge/driver.ts';
import { type Installation, startInstallation } from '../../test/lab/installation.ts';

export interface Rig {
  readonly forge: LabForge;
  readonly bot: Installation;
  /** The jobs of these queues that wait or run. */
  pending(...queues: string[]): Promise<number>;
}

/** A server with no worker yet, its Redis, and the GitHub stand-in. Repositories of `acme` reach the cluster. */
export async function withBot<T>(
  plane: ControlPlane,
  config: object,
  use: (rig: Rig) => Promise<T>,
  env = {},
): Promise<T> {
  const forge = await startForge('github');
  const project = {
    repositories: ['*/acme/*'],
    destinations: [{ cluster: '*', namespace: 't-*' }],
    clusterResources: { allow: ['Namespace'] },
  };
  const bot = await startInstallation({
    forges: [forge],
    kubeconfig: mergeKubeconfigs({ staging: plane }),
    workers: 0,
    env,
    config: {
      clusters: { staging: {} },
      projects: { acme: project },
      catchUpEvery: '1h',
      driftEvery: 'off',
      ...config,
    },
  });
  const connection = new Redis(bot.redis.url);
  const count = (name: string) =>
    new Queue(name, { connection, prefix: 'wavegate' }).getJobCountByTypes('waiting', 'active');
  connection.setMaxListeners(0);
  const pending = async (...queues: string[]) =>
    (await Promise.all(queues.map(count))).reduce((a, b) => a + b);
  try {
    return await use({ forge, bot, pending });
  } finally {
    connection.disconnect();
    await bot.stop();
    await forge.stop();
  }
}
