import type { Note, Pull } from '../model.ts';
import { headPipeline, statusOf } from './pipelines.ts';
import { type Instance, type Project, sourceIdOf } from './state.ts';

export const timeJson = (time: number) => new Date(time).toISOString();

export const userJson = ({ world }: Instance, username: string) => ({
  id: world.userId(username),
  username,
  state: 'active',
});

export function projectJson(project: Project) {
  return {
    id: project.id,
    path_with_namespace: project.path,
    default_branch: 'main',
    last_activity_at: timeJson(project.pushedAt),
    visibility: project.isPublic ? 'public' : 'private',
    web_url: project.webUrl,
    http_url_to_repo: `${project.webUrl}.git`,
    ssh_url_to_repo: `git@127.0.0.1:${project.path}.git`,
    only_allow_merge_if_pipeline_succeeds: project.requireCheck,
    allow_merge_on_skipped_pipeline: false,
  };
}

export function listedRequestJson(instance: Instance, project: Project, pull: Pull) {
  return {
    id: pull.id,
    iid: pull.number,
    state: pull.state === 'open' ? 'opened' : pull.state,
    author: userJson(instance, pull.author),
    sha: pull.head,
    labels: pull.labels,
    source_branch: pull.branch,
    target_branch: pull.base,
    source_project_id: sourceIdOf(project, pull),
    target_project_id: project.id,
    merge_commit_sha: pull.mergeCommit,
    squash_commit_sha: null,
  };
}

export function requestJson(instance: Instance, project: Project, pull: Pull) {
  const head = headPipeline(project, pull);
  return {
    ...listedRequestJson(instance, project, pull),
    head_pipeline: head
      ? {
          id: head.id,
          project_id: head.project_id,
          sha: head.sha,
          ref: head.ref,
          source: head.source,
          status: statusOf(head),
        }
      : null,
  };
}

export function noteJson(instance: Instance, { id, body, author, system, time, editedAt }: Note) {
  return {
    id,
    body,
    system,
    author: userJson(instance, author),
    created_at: timeJson(time),
    updated_at: timeJson(editedAt ?? time),
  };
}
