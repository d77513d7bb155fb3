import { randomBytes, verify } from 'node:crypto';
import { z } from 'zod';
import type { LoggedRequest, Reply } from '../front.ts';
import { found, paged, Refusal, validated } from '../routing.ts';
import { repoJson, timeJson } from './shapes.ts';
import { APP, type Hub, ok, type Permissions, type Routes } from './state.ts';

export function allows(permissions: Permissions, name: string, level: string): boolean {
  return permissions[name] === 'write' || permissions[name] === level;
}

export function requireJwt(hub: Hub, jwt: string): void {
  const [header, claims = '', signature = ''] = jwt.split('.');
  if (!verify('sha256', Buffer.from(`${header}.${claims}`), hub.pem, Buffer.from(signature, 'base64url'))) {
    throw new Refusal(401, 'A JSON web token could not be decoded');
  }
  const { iss, iat, exp } = JSON.parse(String(Buffer.from(claims, 'base64url')));
  const now = Date.now() / 1000;
  if (Number(iss) !== APP.id || iat > now || exp < now || exp > now + 600)
    throw new Refusal(401, 'Bad JWT claims');
}

const manifestShape = z.strictObject({
  url: z.url(),
  name: z.string().max(34).optional(),
  description: z.string().optional(),
  public: z.boolean().optional(),
  hook_attributes: z.strictObject({ url: z.url(), active: z.boolean().optional() }),
  redirect_url: z.url(),
  callback_urls: z.array(z.url()).max(10).optional(),
  default_events: z.array(z.string()),
  default_permissions: z.record(z.string(), z.enum(['read', 'write'])),
});

/** The page that takes a manifest, as if the person had pressed its button. */
export function acceptManifest(hub: Hub, request: LoggedRequest): Reply {
  const manifest = validated(manifestShape, JSON.parse(request.body.manifest), 422);
  const code = randomBytes(20).toString('hex');
  hub.manifests.set(code, manifest);
  const query = new URLSearchParams({ code, state: request.query.state });
  return { status: 302, headers: { location: `${manifest.redirect_url}?${query}` } };
}

const tokenRequest = z.strictObject({
  repositories: z.array(z.string()).optional(),
  permissions: z.record(z.string(), z.enum(['read', 'write'])).optional(),
});

function installationJson({ permissions, events }: Hub, id: number) {
  return { id, app_id: APP.id, target_type: 'Organization', suspended_at: null, permissions, events };
}

export const APP_ROUTES: Routes = {
  'GET /app': ['app', () => ok(APP)],
  'GET /app/installations': [
    'app',
    ({ hub, request }) =>
      paged(
        request,
        [...hub.installations.values()].map((id) => installationJson(hub, id)),
        30,
      ),
  ],
  'GET /repos/{owner}/{repo}/installation': [
    'app',
    ({ hub, repo }) => ok(installationJson(hub, repo.installation)),
  ],
  'POST /app/installations/{installation_id}/access_tokens': [
    'app',
    ({ hub, request, params }) => {
      const installation = found(
        [...hub.installations.values()].find((id) => id === Number(params.installation_id)),
      );
      const { repositories, permissions = { ...hub.permissions } } = validated(
        tokenRequest,
        request.body ?? {},
        422,
      );
      if (Object.entries(permissions).some(([name, level]) => !allows(hub.permissions, name, level))) {
        throw new Refusal(422, 'The permissions requested are not granted to this installation.');
      }
      const token = `ghs_${APP.id}_${randomBytes(60).toString('base64url')}`;
      const expires = Date.now() + 3_600_000;
      hub.tokens.set(token, { installation, permissions, repositories, expires });
      return ok({ token, expires_at: timeJson(expires) }, 201);
    },
  ],
  'GET /installation/repositories': [
    'metadata',
    ({ hub, request, token }) => {
      const repos = hub.repos.filter(({ installation }) => installation === token.installation);
      const page = paged(request, repos.map(repoJson), 30);
      return { ...page, body: { total_count: repos.length, repositories: page.body } };
    },
  ],
  'POST /app-manifests/{code}/conversions': [
    'anyone',
    ({ hub, params }) => {
      found(hub.manifests.get(params.code));
      hub.manifests.delete(params.code);
      return ok(
        { ...APP, html_url: `${hub.front.url}/apps/${APP.slug}`, pem: hub.pem, webhook_secret: hub.secret },
        201,
      );
    },
  ],
};
