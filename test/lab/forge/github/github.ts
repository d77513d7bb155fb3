// A stand-in for GitHub Enterprise Server, with one App that has what app.yml asks for.
import { generateKeyPair, randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { projectRoot } from '../../programs.ts';
import type { ForgeOptions, LabForge, LabRepo } from '../driver.ts';
import { startFront } from '../front.ts';
import { createWorld, pullOf } from '../model.ts';
import { peopleOn } from '../people.ts';
import { found, paceEnv } from '../routing.ts';
import { githubApi } from './api.ts';
import { emit, githubDialect, shownRuns } from './dialect.ts';
import { addGroup, advanceQueue } from './merge-queue.ts';
import { runJson, userJson } from './shapes.ts';
import { APP, HOMEPAGE, type Hub, type HubRepo, installationFor } from './state.ts';

const WORDS: Record<string, any> = { in_progress: 'running', error: 'cancelled', inactive: 'removed' };
const LEVELS: Record<string, any> = { failure: 'error', warning: 'warning', notice: 'note' };

function driverOf(hub: Hub, repo: HubRepo): LabRepo {
  const dialect = githubDialect(hub, repo);
  return {
    ...peopleOn(hub.world, repo, dialect),
    async enqueue(number) {
      const pull = pullOf(repo, number);
      const blocker = dialect.blocker(pull);
      const head = blocker ? null : await repo.inTurn(() => addGroup(hub, repo, pull));
      if (!head) throw new Error(blocker ?? 'The branches conflict');
      await repo.advanceQueue();
      return head;
    },
    async rerun(commit, name, user = 'maintainer') {
      const run = found(shownRuns(repo, commit).find((one) => one.name === name));
      emit(hub, repo, 'check_run', {
        action: 'rerequested',
        check_run: runJson(run),
        sender: userJson(hub, user),
      });
    },
    checks: async (commit) =>
      shownRuns(repo, commit).map((run) => ({
        name: run.name,
        state: run.conclusion ?? WORDS[run.status] ?? run.status,
        title: run.title ?? '',
        body: run.summary ?? '',
        url: run.details_url === HOMEPAGE ? null : run.details_url,
        annotations: run.annotations.map(({ path, start_line, annotation_level, title, message }) => ({
          file: path,
          line: start_line,
          level: LEVELS[annotation_level],
          title,
          message,
        })),
      })),
    deployments: async () =>
      repo.deployments.map(({ environment, sha, statuses }) => {
        const { state = 'in_progress', description = '', log_url, environment_url } = statuses.at(-1) ?? {};
        return {
          environment,
          commit: sha,
          state: WORDS[state] ?? state,
          description,
          url: log_url || null,
          address: environment_url,
        };
      }),
    onChange: (listener) =>
      hub.front.onWrite(({ path }) => path.includes(`/repos/${repo.path}/`) && listener()),
  };
}

/** `hub` is the stand-in's state, for tests that withdraw a permission or end a token. */
export async function startGitHub(options: ForgeOptions = {}): Promise<LabForge & { hub: Hub }> {
  const manifest = parse(await readFile(join(projectRoot, 'app.yml'), 'utf8'));
  const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  const hub: Hub = {
    // Real ids no longer fit in 32 bits.
    world: createWorld('github', 2 ** 32),
    front: await startFront('github', (request, raw) => api(request, raw)),
    pem: String(privateKey.export({ type: 'pkcs1', format: 'pem' })),
    secret: randomBytes(20).toString('hex'),
    permissions: manifest.default_permissions,
    events: manifest.default_events,
    repos: [],
    installations: new Map(),
    tokens: new Map(),
    manifests: new Map(),
  };
  const { world, front } = hub;
  const api = githubApi(hub, options);
  return {
    ...front.shared,
    hub,
    env: {
      APP_ID: String(APP.id),
      PRIVATE_KEY: hub.pem,
      WEBHOOK_SECRET: hub.secret,
      WAVEGATE_GITHUB_URL: front.url,
      ...paceEnv('github', options),
    },
    async createRepo(path, files, repoOptions = {}) {
      const installation = installationFor(hub, path);
      const repo: HubRepo = {
        ...(await world.newRepo(front.url, path, files, repoOptions)),
        installation,
        runs: [],
        deployments: [],
        queue: [],
        advanceQueue: () => repo.inTurn(() => advanceQueue(hub, repo)),
      };
      hub.repos.push(repo);
      return driverOf(hub, repo);
    },
    async stop() {
      await front.stop();
      await Promise.all(hub.repos.map((repo) => repo.inTurn(() => {})));
      world.remove();
    },
  };
}
