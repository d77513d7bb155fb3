import type { Pull } from '../model.ts';
import { type Pipeline, type Project, sourceIdOf } from './state.ts';

export function statusOf({ jobs, jobless }: Pipeline): string {
  if (jobless && jobs.size === 0) return jobless;
  const all = [...jobs.values()].map(({ status }) => status);
  const only = (...words: string[]) => all.every((status) => words.includes(status));
  if (only('skipped')) return 'skipped';
  if (only('success', 'skipped')) return 'success';
  if (only('canceled', 'success', 'skipped')) return 'canceled';
  if (only('pending', 'skipped')) return 'pending';
  return all.includes('running') || all.includes('pending') ? 'running' : 'failed';
}

/** The merge request's own pipelines outrank its branch's, and a branch's count only in the source project. */
export function pipelineFor(project: Project, pull: Pull, head: string): Pipeline | undefined {
  const promoted = project.promoted.get(pull);
  if (promoted?.sha === head) return promoted;
  return (
    project.pipelines.findLast(({ request }) => request?.pull === pull && request.head === head) ??
    project.pipelines.findLast(
      ({ sha, ref, project_id }) =>
        sha === head && ref === pull.branch && project_id === sourceIdOf(project, pull),
    )
  );
}

/** As the API shows it: an older commit's stays until the new head has one. */
export function headPipeline(project: Project, pull: Pull): Pipeline | undefined {
  return pull.pushes.map(({ commit }) => pipelineFor(project, pull, commit)).findLast(Boolean);
}
