// What the GitHub and GitLab stand-ins both keep.
import { join } from 'node:path';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Thread } from '../../../src/forge/forge.ts';
import { temporaryFolder } from '../processes.ts';
import { DEFAULT_BRANCH, type Files, type LabRole, type RepoOptions, USERS } from './driver.ts';
import type { LoggedRequest, Reply } from './front.ts';
import { type Bare, createBare } from './git.ts';
import { breach, found, Refusal } from './routing.ts';

export const NO_COMMIT = '0'.repeat(40);

export interface Pull {
  readonly id: number;
  readonly number: number;
  readonly author: string;
  readonly branch: string;
  readonly fork: boolean;
  base: string;
  head: string;
  state: 'open' | 'closed' | 'merged';
  mergeCommit: string | null;
  /** Those that the merge brought into the base. */
  landed: string[];
  labels: readonly string[];
  readonly pushes: { commit: string; time: number }[];
  readonly reviews: { user: string; approves: boolean; commit: string; time: number }[];
}

export interface Note {
  readonly id: number;
  readonly thread: Thread;
  readonly author: string;
  readonly time: number;
  readonly system: boolean;
  editedAt?: number;
  body: string;
  readonly reactions: { user: string; name: string }[];
}

export interface Repo {
  readonly id: number;
  path: string;
  webUrl: string;
  readonly isPublic: boolean;
  readonly requireCheck: boolean;
  readonly bare: Bare;
  /** Runs changes to refs one at a time. */
  readonly inTurn: LimitFunction;
  /** Tips, by full name. */
  readonly refs: Map<string, string>;
  readonly commits: Set<string>;
  pushedAt: number;
  readonly roles: Map<string, LabRole>;
  readonly pulls: Pull[];
  readonly issues: number[];
  readonly notes: Note[];
}

export function createWorld(kind: string, firstId: number) {
  const folder = temporaryFolder(kind);
  const users = new Map<string, number>();
  let lastId = firstId;
  let lastTime = 0;
  const nextId = () => ++lastId;
  const world = {
    nextId,
    /** Never the same twice, so that the order of events shows in their times. */
    now() {
      lastTime = Math.max(Date.now(), lastTime + 1);
      return lastTime;
    },
    users,
    teams: new Map<string, Set<string>>(),
    userId(login: string): number {
      if (!users.has(login)) users.set(login, nextId());
      return users.get(login) as number;
    },
    async newRepo(url: string, path: string, files: Files, options: RepoOptions): Promise<Repo> {
      const id = nextId();
      const bare = await createBare(join(folder.path, `${id}.git`));
      const ref = `refs/heads/${DEFAULT_BRANCH}`;
      const first = await bare.commit(ref, null, files, 'First commit');
      return {
        id,
        path,
        webUrl: `${url}/${path}`,
        isPublic: options.public ?? false,
        requireCheck: options.requireCheck ?? true,
        bare,
        inTurn: pLimit(1),
        refs: new Map([[ref, first]]),
        commits: new Set([first]),
        pushedAt: Date.now(),
        roles: new Map(Object.entries(USERS)),
        pulls: [],
        issues: [],
        notes: [],
      };
    },
    remove: folder.remove,
  };
  for (const login of Object.keys(USERS)) world.userId(login);
  return world;
}

export type World = ReturnType<typeof createWorld>;

export function tipOf(repo: Repo, branch: string): string | null {
  return repo.refs.get(`refs/heads/${branch}`) ?? null;
}

export async function setRef(repo: Repo, ref: string, commit: string | null): Promise<void> {
  await repo.bare.git(commit ? ['update-ref', ref, commit] : ['update-ref', '-d', ref]);
  if (ref.startsWith('refs/heads/')) repo.pushedAt = Date.now();
  if (!commit) return void repo.refs.delete(ref);
  repo.refs.set(ref, commit);
  repo.commits.add(commit);
}

export function pullOf(repo: Repo, number: number | string): Pull {
  return found(repo.pulls.find((pull) => pull.number === Number(number)));
}

export function noteOf(repo: Repo, id: number | string): Note {
  return found(repo.notes.find((note) => note.id === Number(id)));
}

export function notesOn(repo: Repo, { kind, number }: Thread): Note[] {
  return repo.notes.filter(({ thread }) => thread.kind === kind && thread.number === number);
}

export function addNote(
  world: World,
  repo: Repo,
  thread: Thread,
  author: string,
  body: string,
  system = false,
): Note {
  const note = { id: world.nextId(), thread, author, body, system, time: world.now(), reactions: [] };
  repo.notes.push(note);
  return note;
}

/** A fetch, if `mayRead` takes the Basic credentials. Wrong ones fail on a public repository too. */
export function serveGit<R extends Repo>(
  repos: readonly R[],
  request: LoggedRequest,
  raw: Buffer,
  mayRead: (repo: R, user: string, password: string) => boolean,
): Promise<Reply> {
  if (`${request.path}${request.query.service}`.includes('receive-pack'))
    throw breach(403, 'The bot must not push');
  const repo = found(
    repos.find(({ path }) => request.path.toLowerCase().startsWith(`/${path.toLowerCase()}.git/`)),
  );
  const basic = /^Basic (.+)/i.exec(request.headers.authorization ?? '')?.[1];
  const [user, password] = String(Buffer.from(basic ?? '', 'base64')).split(':');
  if (basic ? mayRead(repo, user, password) : repo.isPublic) return repo.bare.serve(request, raw);
  throw new Refusal(401, 'Authentication failed', { headers: { 'www-authenticate': 'Basic realm="git"' } });
}
