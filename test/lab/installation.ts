// The real program, as an operator runs it: `wavegate serve`, its workers and its Redis.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type RunningCli, runCli, spawnCli } from './cli.ts';
import { eventually } from './eventually.ts';
import type { LabForge } from './forge/driver.ts';
import { freePort } from './ports.ts';
import { temporaryFolder } from './processes.ts';
import { startRedis } from './redis.ts';

export interface InstallationOptions {
  readonly forges: readonly LabForge[];
  readonly kubeconfig: string;
  /** `wavegate.server.yml`, less its version and addresses. */
  readonly config: object;
  /** Starts this many `wavegate worker` processes beside a server that has none. */
  readonly workers?: number;
  readonly env?: NodeJS.ProcessEnv;
}

export type Installation = Awaited<ReturnType<typeof startInstallation>>;

export async function startInstallation({
  forges,
  kubeconfig,
  config,
  workers,
  env: extra,
}: InstallationOptions) {
  const folder = temporaryFolder('bot');
  const [port, redis] = await Promise.all([freePort(), startRedis()]);
  const url = `http://127.0.0.1:${port}`;
  writeFileSync(
    join(folder.path, 'wavegate.server.yml'),
    JSON.stringify({ version: 1, publicUrl: url, listen: port, ...config }),
  );
  const env = {
    ...Object.assign(
      {},
      ...forges.map((forge) => forge.env),
      ...(await Promise.all(forges.map((forge) => forge.signInAt?.(url)))),
    ),
    KUBECONFIG: kubeconfig,
    WAVEGATE_REDIS_URL: redis.url,
    // Not every machine lets a process cut off its own network. The renderers' tests cover that part.
    WAVEGATE_RENDER_ISOLATION: 'best-effort',
    HOST: undefined,
    PORT: undefined,
    ...extra,
  };
  const options = { cwd: folder.path, env };
  const processes: RunningCli[] = [];
  const start = (...args: string[]): RunningCli => {
    const running = spawnCli(args, options);
    processes.push(running);
    return running;
  };

  async function startServer(): Promise<RunningCli> {
    const server = start('serve', ...(workers === undefined ? [] : ['--no-workers']));
    const ready = eventually(
      async () => server.child.exitCode !== null || (await fetch(`${url}/readyz`)).ok,
      'the server',
    );
    await ready;
    if (server.child.exitCode !== null) throw new Error(`wavegate serve ended:\n${server.stderr}`);
    return server;
  }

  const first = Array.from({ length: workers ?? 0 }, () => start('worker'));
  const server = await startServer();
  for (const forge of forges) forge.deliverTo(url);
  return {
    url,
    redis,
    folder: folder.path,
    server,
    workers: first,
    startServer,
    startWorker: (...args: string[]) => start('worker', ...args),
    /** Another command, with this installation's config and environment. */
    run: (...args: string[]) => runCli(args, options),
    /** What every process has logged. */
    logs: () => processes.map(({ stderr }) => stderr).join(''),
    async stop() {
      await Promise.all(processes.map((running) => running.stop()));
      await redis.stop();
      folder.remove();
    },
  };
}
