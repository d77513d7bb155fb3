import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { asciiJson } from '../../../../src/forge/gitea/client.ts';
import { freePort } from '../../ports.ts';
import { startDaemon, temporaryFolder } from '../../processes.ts';

export const ADMIN = 'operator';

function configOf(folder: string, port: number): string {
  const isRoot = process.getuid?.() === 0;
  const sections = {
    '': {
      RUN_USER: userInfo().username,
      WORK_PATH: folder,
      ...(isRoot && { I_AM_BEING_UNSAFE_RUNNING_AS_ROOT: true }),
    },
    server: {
      HTTP_ADDR: '127.0.0.1',
      HTTP_PORT: port,
      DOMAIN: '127.0.0.1',
      ROOT_URL: `http://127.0.0.1:${port}/`,
      OFFLINE_MODE: true,
      DISABLE_SSH: true,
    },
    database: { DB_TYPE: 'sqlite3', SQLITE_JOURNAL_MODE: 'WAL', SQLITE_TIMEOUT: 30_000 },
    security: {
      INSTALL_LOCK: true,
      PASSWORD_HASH_ALGO: 'pbkdf2_v1',
      SECRET_KEY: randomBytes(16).toString('hex'),
    },
    api: { MAX_RESPONSE_ITEMS: 1000 },
    service: { DISABLE_REGISTRATION: true },
    webhook: { ALLOWED_HOST_LIST: 'loopback', DELIVER_TIMEOUT: 60 },
    queue: { TYPE: 'channel', BATCH_LENGTH: 1 },
    indexer: { ISSUE_INDEXER_TYPE: 'db' },
    // The default would make a large RSA key at each start.
    oauth2: { JWT_SIGNING_ALGORITHM: 'HS256' },
    actions: { ENABLED: false },
    packages: { ENABLED: false },
    mirror: { ENABLED: false },
    'cron.update_checker': { ENABLED: false },
    log: { LEVEL: 'Warn' },
  };
  return Object.entries(sections)
    .flatMap(([name, values]) => [
      name && `[${name}]`,
      ...Object.entries(values).map((pair) => pair.join(' = ')),
    ])
    .join('\n');
}

export interface CallOptions {
  /** Acts as that user. */
  readonly as?: string;
  readonly authorization?: string;
}

/** The real Gitea, on SQLite, with one administrator. Every account has the same password. */
export async function startServer() {
  const folder = temporaryFolder('gitea');
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const config = join(folder.path, 'app.ini');
  const password = randomBytes(8).toString('hex');
  const env = { PATH: process.env.PATH, HOME: folder.path, USER: userInfo().username };
  await writeFile(config, configOf(folder.path, port));
  const daemon = startDaemon('gitea', ['--config', config, 'web'], { env });
  await daemon.ready(async () => (await fetch(`${url}/api/v1/version`)).json());
  const account = ['--username', ADMIN, '--password', password, '--email', `${ADMIN}@example.com`];
  const { stdout } = await promisify(execFile)(
    'gitea',
    [
      '--config',
      config,
      'admin',
      'user',
      'create',
      ...account,
      '--admin',
      '--access-token',
      '--access-token-scopes',
      'all',
    ],
    { env },
  );
  const token = /\b[0-9a-f]{40}\b/.exec(stdout)?.[0];

  async function attempt(
    route: string,
    body?: object,
    { as, authorization = `token ${token}` }: CallOptions = {},
  ) {
    const [method, path] = route.split(' ');
    const response = await fetch(`${url}/api/v1${path}`, {
      method,
      headers: { authorization, 'content-type': 'application/json', ...(as && { sudo: as }) },
      body: body && asciiJson(body),
    });
    const text = await response.text();
    return {
      ok: response.ok,
      status: response.status,
      text,
      json: /^[[{]/.test(text) ? JSON.parse(text) : null,
    };
  }

  return {
    url,
    password,
    folder: folder.path,
    gitAuthorization: `Authorization: Basic ${btoa(`${ADMIN}:${token}`)}`,
    attempt,
    /** `route` is a method and a path. */
    async call(route: string, body?: object, options?: CallOptions): Promise<any> {
      const { ok, status, text, json } = await attempt(route, body, options);
      if (!ok) throw new Error(`${route} gave ${status}: ${text}`);
      return json;
    },
    async stop(): Promise<void> {
      await daemon.stop();
      folder.remove();
    },
  };
}

export type Server = Awaited<ReturnType<typeof startServer>>;
