// A user at a terminal, with a directory of files and a namespace of their own on the lab.
import { execFile } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { runCli } from '../lab/cli.ts';
import { createRepository, writeFiles } from './git.ts';

const SYNCS = join(import.meta.dirname, '../fixtures/syncs');

export async function terminalOn(lab, { fixture = '', files = {}, helm = null }: any = {}) {
  const app = await lab.newApp();
  const { namespace } = app;
  const config = (more) =>
    JSON.stringify({
      version: 1,
      environments: { staging: { clusters: ['lab'] } },
      apps: [{ name: 'shop', path: 'app', namespace, prune: true, ...more }],
    });
  const repository = createRepository({ '.wavegate.yml': config(helm ? { helm } : {}), ...files });
  const cwd = repository.root;
  repository.git('remote', 'add', 'origin', `https://example.test/${namespace}/shop.git`);
  if (fixture) cpSync(join(SYNCS, fixture), join(cwd, 'app'), { recursive: true });
  const env = { KUBECONFIG: lab.plane.kubeconfig };
  const exec = async (program, ...args) =>
    (await promisify(execFile)(program, args, { cwd, env: { ...process.env, ...env } })).stdout;
  const run = async (args, more = {}) => {
    const result = await runCli(args, { cwd, env: { ...env, ...more } });
    return { ...result, output: result.stdout + result.stderr };
  };
  const context = (await exec('kubectl', 'config', 'current-context')).trim();
  return {
    ...app,
    repository,
    run,
    exec,
    kubectl: (...args) => exec('kubectl', '--namespace', namespace, ...args),
    write: (changed) => writeFiles(cwd, changed),
    configure: (more) => writeFiles(cwd, { '.wavegate.yml': config(more) }),
    sync: (flags: string[] = [], more = {}) =>
      run(['sync', '--env', 'staging', '--context', context, ...flags], more),
    syncFile: (file, ...flags) =>
      run(['sync', `app/${file}`, '--app', 'shop', '--namespace', namespace, '--prune', ...flags]),
    async secret(name) {
      const { data = {} } = await app.get('Secret', name);
      return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value as string)]));
    },
  };
}
