// The real Gitea. The bot's requests and Gitea's webhooks pass through the lab's front, for its log and faults.
import { randomBytes } from 'node:crypto';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { text } from 'node:stream/consumers';
import { listen } from '../../ports.ts';
import { DEFAULT_BRANCH, type ForgeOptions, type LabForge, REQUIRED_CHECK, USERS } from '../driver.ts';
import { type Handler, startFront } from '../front.ts';
import { paceEnv } from '../routing.ts';
import { type Accounts, accountsOn, BOT } from './accounts.ts';
import { driverOf } from './repo.ts';
import { type Server, startServer } from './server.ts';

/** As docs/gitea.md lists them. */
const EVENTS = [
  'push',
  'issue_comment',
  'pull_request_only',
  'pull_request_comment',
  'pull_request_label',
  'pull_request_review',
  'pull_request_sync',
];

function headersLike(pattern: RegExp, headers: IncomingHttpHeaders): Record<string, string> {
  return Object.fromEntries(
    Object.entries(headers).flatMap(([name, value]) => (pattern.test(name) ? [[name, String(value)]] : [])),
  );
}

function proxyTo(url: string): Handler {
  return async ({ method, path, query, headers }, raw) => {
    const response = await fetch(`${url}${path}?${new URLSearchParams(query)}`, {
      method,
      headers: headersLike(
        /^(authorization|accept|content-type|content-encoding|git-protocol|user-agent)$/,
        headers,
      ),
      body: method === 'GET' ? null : raw,
      redirect: 'manual',
    });
    const kept = headersLike(
      /^(content-type|www-authenticate|location|link|x-total-count)$/,
      Object.fromEntries(response.headers),
    );
    return { status: response.status, headers: kept, body: Buffer.from(await response.arrayBuffer()) };
  };
}

/** `server` and `accounts` are for tests that reach past the driver. Gitea has no rate limit to set. */
export async function startGitea(
  options: ForgeOptions = {},
): Promise<LabForge & { server: Server; accounts: Accounts }> {
  const server = await startServer();
  const { call } = server;
  const accounts = accountsOn(server);
  const front = await startFront('gitea', proxyTo(server.url));
  const relay = createServer(async (request, response) => {
    const body = await text(request).catch(() => null);
    if (body !== null)
      front.send(String(request.headers['x-gitea-event']), headersLike(/^x-gitea-/, request.headers), body);
    // Gitea does not send a webhook again if a kept connection is closed just as it uses it.
    response.setHeader('connection', 'close').end();
  });
  const secret = randomBytes(20).toString('hex');
  const hook = { url: `http://127.0.0.1:${await listen(relay)}`, content_type: 'json', secret };
  for (const login of Object.keys(USERS)) await accounts.user(login);

  const env: Record<string, string> = {
    WAVEGATE_GITEA_URL: front.url,
    // The front passes on no cookies, so a browser goes to Gitea itself.
    WAVEGATE_GITEA_WEB_URL: server.url,
    WAVEGATE_GITEA_TOKEN: await accounts.botToken(),
    WAVEGATE_GITEA_WEBHOOK_SECRET: secret,
    ...paceEnv('gitea', options),
  };
  return {
    ...front.shared,
    server,
    accounts,
    env,
    async signInAt(serverBaseUrl) {
      const { client_id, client_secret } = await call('POST /user/applications/oauth2', {
        name: 'wavegate',
        confidential_client: true,
        redirect_uris: [`${serverBaseUrl}/ui/login/gitea/callback`],
      });
      return { WAVEGATE_GITEA_CLIENT_ID: client_id, WAVEGATE_GITEA_CLIENT_SECRET: client_secret };
    },
    login: { url: `${server.url}/user/login`, user: 'maintainer', password: server.password },
    async createRepo(path, files, { public: isPublic = false, requireCheck = true } = {}) {
      const [owner, name] = path.split('/');
      await accounts.organization(owner);
      const created = await call(`POST /orgs/${owner}/repos`, {
        name,
        private: !isPublic,
        default_branch: DEFAULT_BRANCH,
      });
      const repo = await driverOf(server, accounts, created);
      await repo.commit(DEFAULT_BRANCH, files, { message: 'First commit' });
      for (const [login, role] of Object.entries({ ...USERS, [BOT]: 'admin' as const })) {
        if (role !== 'none') await repo.setRole(login, role);
      }
      if (requireCheck) {
        const rule = {
          rule_name: DEFAULT_BRANCH,
          enable_push: true,
          enable_force_push: true,
          enable_status_check: true,
          block_admin_merge_override: true,
          status_check_contexts: [REQUIRED_CHECK],
        };
        await call(`POST /repos/${path}/branch_protections`, rule);
      }
      await call(`POST /repos/${path}/hooks`, { type: 'gitea', active: true, events: EVENTS, config: hook });
      return {
        ...repo,
        onChange: (listener) =>
          front.onWrite((request) => request.path.includes(`/repos/${created.full_name}/`) && listener()),
      };
    },
    async stop() {
      await front.stop();
      await server.stop();
      relay.close().closeAllConnections();
    },
  };
}
