import { createHash } from 'node:crypto';
import type { ForgeOptions } from '../driver.ts';
import { type Handler, isGitRequest, type LoggedRequest, type Reply } from '../front.ts';
import { serveGit } from '../model.ts';
import { allowances, answering, breach, found, Refusal, route } from '../routing.ts';
import { APP_ROUTES, acceptManifest, allows, requireJwt } from './app-routes.ts';
import { CHECK_ROUTES } from './check-routes.ts';
import { REPO_ROUTES } from './repo-routes.ts';
import type { Call, Hub, HubRepo, Token } from './state.ts';

export const ROUTES = { ...APP_ROUTES, ...REPO_ROUTES, ...CHECK_ROUTES };
const REAL_LIMITS = { requestsPerHour: 5000, writesPerMinute: 80, writesPerHour: 500 };

function reaches(token: Token, repo: HubRepo): boolean {
  return (
    token.installation === repo.installation &&
    (token.repositories?.includes(repo.path.split('/')[1]) ?? true)
  );
}

export function githubApi(hub: Hub, options: ForgeOptions): Handler {
  const limits = allowances(options, REAL_LIMITS);
  const liveToken = (text: string) => {
    const token = hub.tokens.get(text);
    return token && token.expires > Date.now() ? token : undefined;
  };

  function spend(request: LoggedRequest): void {
    const reset = limits.requests.take();
    if (reset) {
      const headers = {
        'x-ratelimit-remaining': '0',
        'x-ratelimit-reset': String(Math.ceil(Date.now() / 1000) + reset),
      };
      throw new Refusal(403, 'API rate limit exceeded for installation', { headers, isBreach: true });
    }
    const wait = request.write && limits.writes.take();
    if (wait) {
      throw new Refusal(403, 'You have exceeded a secondary rate limit', {
        headers: { 'retry-after': String(wait) },
        isBreach: true,
      });
    }
  }

  async function api(request: LoggedRequest): Promise<Reply> {
    const {
      entry: [access, act],
      params,
    } = route(ROUTES, request, '/api/v3');
    if (!request.headers['user-agent']) throw breach(403, 'A User-Agent is required');
    if (request.headers['x-github-api-version'] !== '2022-11-28')
      throw breach(400, 'The API version is not pinned');
    const credential = request.headers.authorization?.split(' ')[1] ?? '';
    const path = `${params.owner}/${params.repo}`.toLowerCase();
    const repo = hub.repos.find((one) => one.path.toLowerCase() === path);
    if (access === 'app') requireJwt(hub, credential);
    if (access === 'app' || access === 'anyone') {
      return act({ hub, request, params, repo: params.repo && found(repo) } as Call);
    }
    const token = liveToken(credential);
    if (!token) throw new Refusal(401, 'Bad credentials');
    if (request.method !== 'GET') spend(request);
    if (params.repo && !(repo && reaches(token, repo))) throw new Refusal(404, 'Not Found');
    const need = (permission: string, level = request.write ? 'write' : 'read') => {
      if (allows(token.permissions, permission, level) && allows(hub.permissions, permission, level)) return;
      const headers = { 'x-accepted-github-permissions': `${permission}=${level}` };
      throw new Refusal(403, 'Resource not accessible by integration', { headers, isBreach: true });
    };
    need(access, access === 'metadata' ? 'read' : undefined);
    const reply = await act({ hub, request, params, repo: repo as HubRepo, token, need });
    // An ETag holds for one token, and a 304 costs nothing.
    const etag = `W/"${createHash('sha1')
      .update(credential + JSON.stringify(reply.body))
      .digest('hex')}"`;
    if (request.method === 'GET' && request.headers['if-none-match'] === etag)
      return { status: 304, headers: { etag } };
    if (request.method === 'GET') spend(request);
    return {
      ...reply,
      headers: { ...reply.headers, etag, 'x-ratelimit-remaining': String(limits.requests.left()) },
    };
  }

  return (request, raw) =>
    answering(request, hub.front.violations, async () => {
      if (request.path.endsWith('/settings/apps/new')) return acceptManifest(hub, request);
      if (!isGitRequest(request)) return api(request);
      return serveGit(hub.repos, request, raw, (repo, user, password) => {
        const token = liveToken(password);
        return (
          user === 'x-access-token' &&
          !!token &&
          reaches(token, repo) &&
          allows(token.permissions, 'contents', 'read')
        );
      });
    });
}
