// A stand-in for a self-managed GitLab on the Free tier, where the bot is a Maintainer of every project.
import { randomBytes } from 'node:crypto';
import type { ForgeOptions, LabForge, LabRepo, PipelineOptions } from '../driver.ts';
import { startFront } from '../front.ts';
import { createWorld, type Pull, pullOf, setRef, tipOf } from '../model.ts';
import { peopleOn } from '../people.ts';
import { found, paceEnv } from '../routing.ts';
import { gitlabApi } from './api.ts';
import { gitlabDialect } from './dialect.ts';
import { pipelineHook } from './hooks.ts';
import { BOT, type Instance, type Pipeline, type Project, sourceIdOf } from './state.ts';

const WORDS: Record<string, any> = { pending: 'queued', failed: 'failure', canceled: 'cancelled' };

async function subjectOf(
  project: Project,
  pull: Pull,
  on: PipelineOptions['on'],
): Promise<Omit<Pipeline, 'id' | 'jobs'>> {
  const { head, number } = pull;
  if (on === 'branch')
    return { project_id: sourceIdOf(project, pull), sha: head, ref: pull.branch, source: 'push' };
  const own = { project_id: project.id, source: 'merge_request_event' as const, request: { pull, head } };
  if (on === 'squashed-train') {
    const parent = tipOf(project, pull.base) as string;
    const sha = await project.bare.git(['commit-tree', `${head}^{tree}`, '-p', parent, '-m', 'Squashed']);
    const ref = `refs/merge-requests/${number}/train`;
    await setRef(project, ref, sha);
    return { ...own, sha, ref };
  }
  if (on !== 'merged-result') return { ...own, sha: head, ref: `refs/merge-requests/${number}/head` };
  const ref = `refs/merge-requests/${number}/merge`;
  const sha = found(await project.bare.merge(tipOf(project, pull.base) as string, head, 'Trial merge'));
  await setRef(project, ref, sha);
  return { ...own, sha, ref };
}

function driverOf(instance: Instance, project: Project): LabRepo {
  const { world, front } = instance;
  return {
    ...peopleOn(world, project, gitlabDialect(instance, project)),
    async runPipeline(number, { job: status = 'success', on, jobless } = {}) {
      const job = {
        id: world.nextId(),
        name: 'test',
        external: false,
        status,
        description: null,
        target_url: null,
      };
      const subject = await subjectOf(project, pullOf(project, number), on);
      const pipeline = {
        ...subject,
        id: world.nextId(),
        jobless,
        jobs: new Map(jobless ? [] : [[job.name, job]]),
      };
      project.promoted.delete(pullOf(project, number));
      project.pipelines.push(pipeline);
      if (pipeline.project_id === project.id) pipelineHook(instance, project, pipeline);
      return pipeline.id;
    },
    // What the commit's page shows: the newest pipeline of each ref, with the merge request's in place of its branch's.
    async checks(commit) {
      const pipelines = project.pipelines.filter(({ sha, request }) => (request?.head ?? sha) === commit);
      const newest = new Map(
        pipelines.map((pipeline) => [pipeline.request?.pull.branch ?? pipeline.ref, pipeline]),
      );
      const jobs = [...newest.values()]
        .flatMap((pipeline) => [...pipeline.jobs.values()])
        .filter(({ external }) => external);
      return [...new Map(jobs.map((job) => [job.name, job])).values()].map(
        ({ name, status, description, target_url }) => ({
          name,
          state: WORDS[status] ?? status,
          title: description ?? '',
          body: '',
          url: target_url,
          annotations: [],
        }),
      );
    },
    deployments: async () =>
      project.deployments.map(({ environment, sha, status }) => ({
        environment: environment.name,
        commit: sha,
        state: environment.state === 'stopped' ? 'removed' : (WORDS[status] ?? status),
        address: environment.external_url,
        description: '',
        url: null,
      })),
    onChange: (listener) =>
      front.onWrite(({ path }) => path.includes(`/projects/${project.id}/`) && listener()),
  };
}

/** `instance` is the stand-in's state, for tests that narrow the token or look into pipelines. */
export async function startGitLab(options: ForgeOptions = {}): Promise<LabForge & { instance: Instance }> {
  const instance: Instance = {
    world: createWorld('gitlab', 1000),
    front: await startFront('gitlab', (request, raw) => api(request, raw)),
    token: { text: `glpat-${randomBytes(15).toString('base64url')}`, scopes: ['api'], expired: false },
    secret: randomBytes(20).toString('hex'),
    signingKey: randomBytes(32),
    projects: [],
    approvalTimes: true,
    takesSkipped: true,
    version: '18.11.0',
  };
  const { world, front, projects } = instance;
  const api = gitlabApi(instance, options);
  return {
    ...front.shared,
    instance,
    env: {
      WAVEGATE_GITLAB_URL: front.url,
      WAVEGATE_GITLAB_TOKEN: instance.token.text,
      WAVEGATE_GITLAB_WEBHOOK_SECRET: instance.secret,
      WAVEGATE_GITLAB_SIGNING_TOKEN: `whsec_${instance.signingKey.toString('base64')}`,
      ...paceEnv('gitlab', options),
    },
    async createRepo(path, files, repoOptions = {}) {
      const repo = await world.newRepo(front.url, path, files, repoOptions);
      const project: Project = {
        ...repo,
        pipelines: [],
        deployments: [],
        locked: new Set(),
        hooks: [],
        mergeLevel: 40,
        promoted: new Map(),
      };
      project.roles.set(BOT, 'maintain');
      projects.push(project);
      return driverOf(instance, project);
    },
    async stop() {
      await front.stop();
      await Promise.all(projects.map((project) => project.inTurn(() => {})));
      world.remove();
    },
  };
}
