import type { Front, LoggedRequest, Reply } from '../front.ts';
import type { Pull, Repo, World } from '../model.ts';

export const BOT = 'wavegate';
export const LEVELS = { none: 0, read: 10, triage: 20, write: 30, maintain: 40, admin: 50 };

export interface Job {
  readonly id: number;
  readonly name: string;
  /** Posted through the API, and not run by CI. */
  readonly external: boolean;
  status: string;
  description: string | null;
  target_url: string | null;
}

export interface Pipeline {
  readonly id: number;
  readonly project_id: number;
  readonly sha: string;
  readonly ref: string;
  readonly source: 'push' | 'merge_request_event' | 'external';
  /** For a merge request's own pipeline: whose, and of which head. */
  readonly request?: { readonly pull: Pull; readonly head: string };
  /** Its result while it has no job. With one, GitLab works the result out from the jobs alone. */
  readonly jobless?: 'failed' | 'skipped';
  /** The newest of each name. */
  readonly jobs: Map<string, Job>;
}

export interface Project extends Repo {
  readonly pipelines: Pipeline[];
  readonly deployments: any[];
  readonly hooks: any[];
  /** The least level that may merge into the default branch. Zero is no one. */
  mergeLevel: number;
  /** On an older server: the pipeline that a status has made a merge request's head pipeline. */
  readonly promoted: Map<Pull, Pipeline>;
  /** Commits whose status is being written. */
  readonly locked: Set<string>;
}

export interface Instance {
  readonly world: World;
  readonly front: Front;
  readonly token: { readonly text: string; scopes: string[]; expired: boolean };
  readonly secret: string;
  readonly signingKey: Buffer;
  readonly projects: Project[];
  /** Older servers give no time with an approval. */
  approvalTimes: boolean;
  /** Older servers refuse the state `skipped`. */
  takesSkipped: boolean;
  version: string;
}

export interface Call {
  readonly instance: Instance;
  readonly request: LoggedRequest;
  readonly params: Record<string, string>;
  readonly project: Project;
}

/** The least access level in the project, and what the route does. */
export type Routes = Record<string, [number, (call: Call) => Reply | Promise<Reply>]>;

export const ok = (body: unknown, status = 200): Reply => ({ status, body });

export const levelIn = (project: Project, login: string) => LEVELS[project.roles.get(login) ?? 'none'];

/** A fork's id is its merge request's, since the stand-in keeps nothing else of it. */
export const sourceIdOf = (project: Project, pull: Pull) => (pull.fork ? pull.id : project.id);
