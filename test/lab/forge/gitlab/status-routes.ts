import { setTimeout as delay } from 'node:timers/promises';
import { z } from 'zod';
import { DEFAULT_BRANCH } from '../driver.ts';
import { tipOf } from '../model.ts';
import { breach, found, paged, Refusal, validated } from '../routing.ts';
import { pipelineHook } from './hooks.ts';
import { statusOf } from './pipelines.ts';
import { requireCommit } from './project-routes.ts';
import { userJson } from './shapes.ts';
import { BOT, type Call, type Job, levelIn, ok, type Pipeline, type Routes } from './state.ts';

const PROJECT = '/projects/{id}';
/** Long enough for posts that are sent together to collide. */
const LOCK_MS = 2;

const short = z.string().max(255);
const newStatus = z.strictObject({
  state: z.enum(['pending', 'running', 'success', 'failed', 'canceled', 'skipped']),
  name: short,
  ref: short,
  description: short.optional(),
  target_url: z.url().max(255).optional(),
  pipeline_id: z.number().optional(),
});
const deploymentStatus = z.strictObject({ status: z.enum(['running', 'success', 'failed', 'canceled']) });
const newDeployment = deploymentStatus.extend({
  environment: short,
  sha: z.string(),
  ref: z.string(),
  tag: z.literal(false),
});

/** By the state of an unfinished job. */
const FORBIDDEN: Record<string, string[]> = {
  pending: ['pending'],
  running: ['pending', 'running', 'skipped'],
};

function jobJson({ instance }: Call, { id, sha, ref }: Pipeline, { external, ...job }: Job) {
  return { ...job, sha, ref, pipeline_id: id, author: userJson(instance, external ? BOT : 'author') };
}

function pipelinesOf({ project }: Call, sha: string): Pipeline[] {
  return project.pipelines.filter((pipeline) => pipeline.sha === sha && pipeline.project_id === project.id);
}

function applyStatus(call: Call, sha: string, posted: z.infer<typeof newStatus>) {
  const { instance, project } = call;
  const { state, name, ref, pipeline_id } = posted;
  const existing = pipelinesOf(call, sha).findLast(
    (one) => one.ref === ref && one.id === (pipeline_id ?? one.id),
  );
  if (pipeline_id && !existing) throw breach(404, '404 Pipeline for pipeline_id, sha and ref Not Found');
  if (ref === DEFAULT_BRANCH && levelIn(project, BOT) < (project.mergeLevel || 99))
    throw new Refusal(403, '403 Forbidden');
  const pipeline = existing ?? {
    id: instance.world.nextId(),
    project_id: project.id,
    sha,
    ref,
    source: 'external',
    jobs: new Map(),
  };
  const current = pipeline.jobs.get(name);
  if (current && !current.external) throw new Refusal(400, { name: ['has already been taken'] });
  if (FORBIDDEN[current?.status]?.includes(state)) {
    throw new Refusal(400, `Cannot transition status via :${state} from :${current.status}`);
  }
  const before = existing && statusOf(existing);
  const base = FORBIDDEN[current?.status]
    ? current
    : { id: instance.world.nextId(), name, external: true, description: null, target_url: null };
  const job = {
    ...base,
    status: state,
    description: posted.description ?? base.description,
    target_url: posted.target_url ?? base.target_url,
  };
  pipeline.jobs.set(name, job);
  if (!existing) project.pipelines.push(pipeline);
  if (Number.parseInt(instance.version, 10) < 18)
    for (const pull of project.pulls.filter(({ branch, head }) => branch === ref && head === sha))
      project.promoted.set(pull, pipeline);
  if (statusOf(pipeline) !== before) pipelineHook(instance, project, pipeline);
  return jobJson(call, pipeline, job);
}

const deploymentIn = ({ project, params }: Call) =>
  found(project.deployments.find(({ id }) => id === Number(params.deployment)));

/** A deployment makes its environment, and all deployments to it share that one object. */
const environmentsOf = ({ project }: Call) => [...new Set(project.deployments.map((it) => it.environment))];
const environmentIn = (call: Call) =>
  found(environmentsOf(call).find(({ id }) => id === Number(call.params.environment)));

export const STATUS_ROUTES: Routes = {
  [`GET ${PROJECT}/environments`]: [
    20,
    (call) =>
      paged(
        call.request,
        environmentsOf(call).filter(({ name }) => name === (call.request.query.name ?? name)),
        20,
      ),
  ],
  [`PUT ${PROJECT}/environments/{environment}`]: [
    30,
    (call) =>
      ok(
        Object.assign(
          environmentIn(call),
          validated(z.strictObject({ external_url: z.url() }), call.request.body, 400),
        ),
      ),
  ],
  [`POST ${PROJECT}/environments/{environment}/stop`]: [
    30,
    (call) => ok(Object.assign(environmentIn(call), { state: 'stopped' })),
  ],
  [`GET ${PROJECT}/repository/commits/{sha}/statuses`]: [
    20,
    (call) => {
      const pipelines = pipelinesOf(call, requireCommit(call, call.params.sha));
      const jobs = pipelines.flatMap((pipeline) =>
        [...pipeline.jobs.values()].map((job) => jobJson(call, pipeline, job)),
      );
      return paged(
        call.request,
        jobs.filter(({ name }) => name === (call.request.query.name ?? name)),
        20,
      );
    },
  ],
  [`POST ${PROJECT}/statuses/{sha}`]: [
    30,
    async (call) => {
      const { locked } = call.project;
      const sha = requireCommit(call, call.params.sha);
      const posted = validated(newStatus, call.request.body, 400);
      if (posted.state === 'skipped' && !call.instance.takesSkipped)
        return ok({ error: 'state does not have a valid value' }, 400);
      if (locked.has(sha)) throw new Refusal(409, 'Another update to this commit status is in progress');
      locked.add(sha);
      await delay(LOCK_MS);
      locked.delete(sha);
      return ok(applyStatus(call, sha, posted), 201);
    },
  ],
  [`GET ${PROJECT}/deployments`]: [
    20,
    ({ project, request }) => {
      const matching = project.deployments.filter(
        ({ environment: { name } }) => name === (request.query.environment ?? name),
      );
      return paged(request, request.query.sort === 'desc' ? matching.reverse() : matching, 20);
    },
  ],
  [`GET ${PROJECT}/deployments/{deployment}`]: [20, (call) => ok(deploymentIn(call))],
  [`POST ${PROJECT}/deployments`]: [
    30,
    (call) => {
      const { instance, project } = call;
      const { environment, sha, ref, status } = validated(newDeployment, call.request.body, 400);
      if (!project.commits.has(sha)) throw breach(400, { sha: ['The commit does not exist'] });
      if (!tipOf(project, ref)) throw breach(400, { ref: ['The branch or tag does not exist'] });
      const known = environmentsOf(call).find(({ name }) => name === environment);
      project.deployments.push({
        id: instance.world.nextId(),
        environment: Object.assign(known ?? { id: instance.world.nextId(), name: environment }, {
          state: 'available',
        }),
        sha,
        ref,
        status,
        user: userJson(instance, BOT),
      });
      return ok(project.deployments.at(-1), 201);
    },
  ],
  [`PUT ${PROJECT}/deployments/{deployment}`]: [
    40,
    (call) => {
      const { status } = validated(deploymentStatus, call.request.body, 400);
      if (deploymentIn(call).status === status)
        throw breach(400, { status: [`cannot transition to ${status} again`] });
      return ok(Object.assign(deploymentIn(call), { status }));
    },
  ],
};
