// What a sequence's repository holds. Each edit of the app has a new version, and so a migration of its own.
import { claim, configMap, job } from '../../test/support/objects.ts';

export const CLAIMS = ['orders', 'uploads'] as const;

export interface Release {
  readonly version: number;
  readonly claims: readonly string[];
  /** The hooks that fail or take a while, with the word that tells the simulated node so. */
  readonly hooks: Partial<Record<'migrate' | 'smoke' | 'farewell', 'fail' | 'slow'>>;
}

export function releaseFiles({ version, claims, hooks }: Release) {
  const hook = (name: keyof typeof hooks, phase: string) =>
    job(name, [version, hooks[name]].filter(Boolean).join('-'), { hook: phase });
  const objects = [
    hook('migrate', 'PreSync'),
    configMap('shop', { version: String(version) } as any),
    ...claims.map((name) => claim(name)),
    hook('smoke', 'PostSync'),
    hook('farewell', 'PreDelete'),
  ];
  return { 'shop/all.yaml': objects.map((it) => JSON.stringify(it)).join('\n---\n') };
}

/** Merges deploy to staging. Production takes a command, so it can lag behind by several merges. */
export function configFiles(id: string, app: string, careful = false) {
  const commands = { override: 'maintain' };
  const environments = {
    staging: {
      clusters: ['staging'],
      onMerge: 'sync',
      commands: { ...commands, beforeMerge: true },
      ...(careful && { onFailure: 'rollback', bake: '1s' }),
    },
    production: { clusters: ['production'], commands, ...(careful && { after: ['staging'], soak: '1s' }) },
    review: { clusters: ['staging'], preview: { label: 'preview' } },
  };
  const overrides = { review: { namespace: `${id}-pr{pr}` } };
  const apps = [
    {
      name: app,
      path: 'shop',
      namespace: `${id}-{env}`,
      prune: true,
      commands: { codeowners: true },
      overrides,
    },
  ];
  return {
    CODEOWNERS: '/shop/ @maintainer\n',
    '.wavegate.yml': JSON.stringify({ version: 1, environments, apps }),
  };
}
