import { once } from 'node:events';
import { connect } from 'node:net';
import { freePort } from './ports.ts';
import { type Daemon, startDaemon, temporaryFolder } from './processes.ts';

export interface Redis {
  readonly url: string;
  /** Kills Redis, runs `whileDown`, and starts it again on the same port with the data it had. */
  restart(whileDown?: () => unknown): Promise<void>;
  stop(): Promise<void>;
}

async function answersPing(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1');
  try {
    socket.write('PING\r\n');
    return String(await once(socket, 'data', { signal: AbortSignal.timeout(5000) })).startsWith('+PONG');
  } finally {
    socket.destroy();
  }
}

/** `more` gives further settings, from the port and the folder. */
export async function startRedis(more = (_port: number, _folder: string) => ({})): Promise<Redis> {
  const folder = temporaryFolder('redis');
  const port = await freePort();
  const settings = {
    bind: '127.0.0.1',
    port: String(port),
    dir: folder.path,
    save: '',
    appendonly: 'yes',
    // Each write still reaches the kernel before its reply, which is enough to outlive the process.
    appendfsync: 'no',
    'maxmemory-policy': 'noeviction',
    ...more(port, folder.path),
  };
  let daemon: Daemon;
  const start = () => {
    daemon = startDaemon(
      'redis-server',
      Object.entries(settings).flatMap(([name, value]) => [`--${name}`, ...value.split(' ')]),
    );
    return daemon.ready(() => answersPing(port));
  };
  await start();
  return {
    url: `redis://127.0.0.1:${port}`,
    async restart(whileDown) {
      await daemon.stop();
      try {
        await whileDown?.();
      } finally {
        await start();
      }
    },
    async stop() {
      await daemon.stop();
      folder.remove();
    },
  };
}
