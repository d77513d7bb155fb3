// What the stand-in controllers share: a source of manifests, and a cluster to apply them to.
import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parseAllDocuments } from 'yaml';
import type { Api } from '../api.ts';
import type { LabRepo } from '../forge/driver.ts';

export const exec = promisify(execFile);
const APPLIED = 'lab.wavegate.io/applied';

export const now = () => new Date().toISOString().replace(/\.\d+/, '');
export const groupOf = ({ apiVersion }) => (apiVersion.includes('/') ? apiVersion.split('/')[0] : '');
export const versionOf = ({ apiVersion }) => apiVersion.split('/').at(-1);
export const parseObjects = (text: string): any[] =>
  parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter((object) => object?.metadata);

export function pathOf(object): string {
  const { apiVersion, kind, metadata } = object;
  const plural = kind.toLowerCase().replace(/y$/, 'ie');
  return `/${groupOf(object) ? 'apis' : 'api'}/${apiVersion}/namespaces/${metadata.namespace}/${plural}s/${metadata.name}`;
}

export function createContext(api: Api, folder: string, stop: AbortSignal) {
  const repos = new Map<string, LabRepo>();
  const checkouts = new Map<string, Promise<string>>();
  const get = async (object) => {
    const { status, body } = await api('GET', pathOf(object));
    return status === 200 ? body : null;
  };

  function checkout(url: string, commit: string): Promise<string> {
    const directory = join(folder, commit);
    const clone = async () => {
      await exec('git', ['clone', '--quiet', '--no-checkout', url, directory]);
      await exec('git', ['-C', directory, 'checkout', '--quiet', commit]);
      return directory;
    };
    if (!checkouts.has(commit)) checkouts.set(commit, clone());
    return checkouts.get(commit) as Promise<string>;
  }

  return {
    api,
    stop,
    repos,
    get,
    checkout,
    tip: async (url: string) => (await repos.get(url)?.tip('main')) ?? null,
    async manifests(url: string, commit: string, path: string, namespace: string): Promise<any[]> {
      const directory = join(await checkout(url, commit), path);
      return (existsSync(directory) ? readdirSync(directory) : [])
        .filter((name) => name.endsWith('.yaml'))
        .flatMap((name) => parseObjects(readFileSync(join(directory, name), 'utf8')))
        .map((object) => ({ ...object, metadata: { namespace, ...object.metadata } }));
    },
    /** Gives the server's refusal, or null. */
    async apply(object): Promise<string | null> {
      await api('POST', '/api/v1/namespaces', { metadata: { name: object.metadata.namespace } });
      const annotations = { ...object.metadata.annotations, [APPLIED]: JSON.stringify(object) };
      const { status, body } = await api(
        'PATCH',
        `${pathOf(object)}?fieldManager=controller&force=true`,
        { ...object, metadata: { ...object.metadata, annotations } },
        'application/apply-patch+yaml',
      );
      return status < 300 ? null : body.message;
    },
    isSynced: async (object) =>
      (await get(object))?.metadata.annotations?.[APPLIED] === JSON.stringify(object),
    async healthOf(object): Promise<string> {
      const live = await get(object);
      if (!live) return 'Missing';
      const { status = {}, spec, metadata } = live;
      if (live.kind === 'Job')
        return status.succeeded ? 'Healthy' : status.failed ? 'Degraded' : 'Progressing';
      if (live.kind !== 'Deployment') return 'Healthy';
      if (status.observedGeneration !== metadata.generation) return 'Progressing';
      if (status.conditions?.some(({ reason }) => reason === 'ProgressDeadlineExceeded')) return 'Degraded';
      const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
      return counts.every((count) => count === spec.replicas) ? 'Healthy' : 'Progressing';
    },
  };
}

export type Context = ReturnType<typeof createContext>;
