import { z } from 'zod';
import { breach, found, paged, validated } from '../routing.ts';
import { emit, shownRuns } from './dialect.ts';
import { requireCommit } from './repo-routes.ts';
import { runJson } from './shapes.ts';
import { APP, type Call, HOMEPAGE, ok, type Routes, type Run } from './state.ts';

const REPO = '/repos/{owner}/{repo}';
const bytes = (most: number) =>
  z.string().refine((text) => Buffer.byteLength(text) <= most, `is over ${most} bytes`);
const description = z
  .string()
  .max(140)
  .regex(/^[^\u{10000}-\u{10ffff}]*$/u, "doesn't accept 4-byte Unicode");

const annotation = z.strictObject({
  path: z.string().min(1),
  start_line: z.int().min(1),
  end_line: z.int().min(1),
  annotation_level: z.enum(['notice', 'warning', 'failure']),
  title: z.string().max(255).optional(),
  message: bytes(64_000).min(1),
});
const runChange = z.strictObject({
  status: z.enum(['queued', 'in_progress', 'completed']).optional(),
  conclusion: z
    .enum(['success', 'failure', 'neutral', 'skipped', 'cancelled', 'timed_out', 'action_required'])
    .optional(),
  external_id: z.string().max(255).optional(),
  details_url: z.url().optional(),
  output: z
    .strictObject({
      title: z.string().min(1).max(255),
      summary: bytes(65_535),
      annotations: z.array(annotation).max(50).optional(),
    })
    .optional(),
});
const newRun = runChange.extend({ name: z.string().min(1).max(100), head_sha: z.string() });

const newDeployment = z.strictObject({
  transient_environment: z.boolean().optional(),
  ref: z.string(),
  environment: z.string().min(1).max(255),
  description: description.optional(),
  payload: z.record(z.string(), z.unknown()).optional(),
  auto_merge: z.literal(false, 'must be false, or GitHub merges the default branch into the ref'),
  required_contexts: z.array(z.string(), 'must be empty, or every check has to pass first').max(0),
});
const newStatus = z.strictObject({
  state: z.enum(['queued', 'pending', 'in_progress', 'success', 'failure', 'error', 'inactive']),
  description: description.default(''),
  log_url: z.url().or(z.literal('')).default(''),
  environment_url: z.url().optional(),
});

async function change(
  { hub, repo }: Call,
  run: Run,
  { output, ...fields }: z.infer<typeof runChange>,
): Promise<void> {
  const status = fields.conclusion ? 'completed' : (fields.status ?? run.status);
  if (status === 'completed' && !(fields.conclusion ?? run.conclusion))
    throw breach(422, 'conclusion is missing');
  if (run.status === 'completed' && status !== 'completed')
    throw breach(422, 'A completed run cannot be reopened');
  Object.assign(run, fields, { status }, output && { title: output.title, summary: output.summary });
  run.annotations.push(...(output?.annotations ?? []));
  if (!repo.runs.includes(run)) repo.runs.push(run);
  if (status !== 'completed') return;
  emit(hub, repo, 'check_run', { action: 'completed', check_run: runJson(run) });
  if (repo.queue.length > 0) await repo.advanceQueue();
}

const runIn = ({ repo, params }: Call) =>
  found(repo.runs.find(({ id }) => id === Number(params.check_run_id)));
const deploymentIn = ({ repo, params }: Call) =>
  found(repo.deployments.find(({ id }) => id === Number(params.deployment_id)));
const deploymentJson = ({ statuses: _, ...deployment }: any) => deployment;

export const CHECK_ROUTES: Routes = {
  [`GET ${REPO}/commits/{ref}/check-runs`]: [
    'checks',
    (call) => {
      const commit = requireCommit(call, call.params.ref);
      const { filter, check_name, app_id = APP.id } = call.request.query;
      const all =
        filter === 'all'
          ? call.repo.runs.filter((run) => run.head_sha === commit)
          : shownRuns(call.repo, commit);
      const runs = all.filter(({ name }) => name === (check_name ?? name) && Number(app_id) === APP.id);
      const page = paged(call.request, runs.toReversed().map(runJson), 30);
      return { ...page, body: { total_count: runs.length, check_runs: page.body } };
    },
  ],
  [`GET ${REPO}/check-runs/{check_run_id}`]: ['checks', (call) => ok(runJson(runIn(call)))],
  [`POST ${REPO}/check-runs`]: [
    'checks',
    async (call) => {
      const { name, head_sha, ...fields } = validated(newRun, call.request.body, 422);
      const blank = {
        status: 'queued',
        conclusion: null,
        external_id: '',
        details_url: HOMEPAGE,
        title: null,
        summary: null,
      };
      const run = {
        ...blank,
        id: call.hub.world.nextId(),
        name,
        head_sha: requireCommit(call, head_sha),
        annotations: [],
      };
      await change(call, run, fields);
      return ok(runJson(run), 201);
    },
  ],
  [`PATCH ${REPO}/check-runs/{check_run_id}`]: [
    'checks',
    async (call) => {
      await change(call, runIn(call), validated(runChange, call.request.body, 422));
      return ok(runJson(runIn(call)));
    },
  ],
  [`GET ${REPO}/deployments`]: [
    'deployments',
    ({ repo, request }) => {
      const matching = repo.deployments.filter((one) =>
        ['sha', 'environment'].every((field) => one[field] === (request.query[field] ?? one[field])),
      );
      return paged(request, matching.reverse().map(deploymentJson), 30);
    },
  ],
  [`POST ${REPO}/deployments`]: [
    'deployments',
    (call) => {
      const { ref, environment, payload = {} } = validated(newDeployment, call.request.body, 422);
      const deployment = {
        id: call.hub.world.nextId(),
        ref,
        sha: requireCommit(call, ref),
        environment,
        payload,
      };
      call.repo.deployments.push({ ...deployment, statuses: [] });
      return ok(deployment, 201);
    },
  ],
  [`GET ${REPO}/deployments/{deployment_id}/statuses`]: [
    'deployments',
    (call) => paged(call.request, deploymentIn(call).statuses.toReversed(), 30),
  ],
  [`POST ${REPO}/deployments/{deployment_id}/statuses`]: [
    'deployments',
    (call) => {
      const status = { id: call.hub.world.nextId(), ...validated(newStatus, call.request.body, 422) };
      deploymentIn(call).statuses.push(status);
      return ok(status, 201);
    },
  ],
};
