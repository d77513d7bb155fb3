// Everything that a run starts, and so everything that a fault may hit.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mergeKubeconfigs, startControlPlane } from '../test/lab/control-plane.ts';
import { type ForgeKind, startForge } from '../test/lab/forge/driver.ts';
import { startInstallation } from '../test/lab/installation.ts';
import { startRelay } from './relay.ts';

export type Stage = Awaited<ReturnType<typeof startStage>>;

export async function startStage(
  kind: ForgeKind,
  size: { workers: number; leaseMs: number; catchUpEvery: string },
  auditRules: readonly object[] = [],
) {
  const [plane, forge] = await Promise.all([
    startControlPlane({ audit: true, auditRules }),
    startForge(kind),
  ]);
  const relay = await startRelay(plane.url);
  const cluster = { ...plane, url: relay.url };
  const bot = await startInstallation({
    forges: [forge],
    kubeconfig: mergeKubeconfigs({ staging: cluster, production: cluster }),
    workers: 0,
    config: {
      clusters: { staging: {}, production: {} },
      projects: {
        acme: {
          repositories: ['*/acme/*', '*/acme-labs/*'],
          destinations: [{ cluster: '*', namespace: 'shop*' }],
          clusterResources: { allow: ['Namespace'] },
        },
      },
      lease: `${size.leaseMs}ms`,
      catchUpEvery: size.catchUpEvery,
      driftEvery: 'off',
    },
  });
  const config = JSON.parse(readFileSync(join(bot.folder, 'wavegate.server.yml'), 'utf8'));
  /** Each has mirrors of its own, as on a machine of its own. */
  function startWorker(index: number) {
    const file = join(bot.folder, `worker-${index}.yml`);
    writeFileSync(file, JSON.stringify({ ...config, dataDirectory: `worker-${index}` }));
    return bot.startWorker('--config', file);
  }
  return {
    leaseMs: size.leaseMs,
    plane,
    forge,
    relay,
    bot,
    server: bot.server,
    workers: Array.from({ length: size.workers }, (_, index) => startWorker(index)),
    startWorker,
    async stop() {
      await bot.stop();
      await Promise.all([relay.stop(), forge.stop(), plane.stop()]);
    },
  };
}
