// What people do to a stand-in's repository. A Dialect adds its forge's webhooks and rules.
import type { Thread } from '../../../src/forge/forge.ts';
import { DEFAULT_BRANCH, type LabRepo, type MergeResult, threadOf } from './driver.ts';
import {
  NO_COMMIT,
  type Note,
  noteOf,
  notesOn,
  type Pull,
  pullOf,
  type Repo,
  setRef,
  tipOf,
  type World,
} from './model.ts';

export type PullChange = 'opened' | 'pushed' | 'retargeted' | 'labelled' | 'closed' | 'merged';

export interface Dialect {
  readonly bot: string;
  readonly reactions: Readonly<Record<string, string>>;
  headRef(number: number): string;
  nextNumber(kind: Thread['kind']): number;
  pushed(branch: string, before: string, after: string): unknown;
  /** `before` is the earlier head or base. */
  pullChanged(pull: Pull, change: PullChange, before?: string): void;
  reviewed(pull: Pull, user: string, approves: boolean): void;
  /** Null if the forge keeps no comment. */
  comment(thread: Thread, user: string, body: string): Note | null;
  edit(note: Note, body: string): void;
  /** The repository's path has changed. */
  renamed?(): void;
  /** Why the forge would refuse to merge, if it would. */
  blocker(pull: Pull): string | null;
}

/** Moves the base branch to a commit that holds the pull request. */
export async function land(repo: Repo, dialect: Dialect, pull: Pull, commit: string): Promise<void> {
  const before = tipOf(repo, pull.base) as string;
  const landed = (await repo.bare.git(['rev-list', `${before}..${commit}`])).split('\n');
  await setRef(repo, `refs/heads/${pull.base}`, commit);
  Object.assign(pull, { state: 'merged', mergeCommit: commit, landed });
  dialect.pullChanged(pull, 'merged');
  await dialect.pushed(pull.base, before, commit);
}

export function mergePull(repo: Repo, dialect: Dialect, pull: Pull): Promise<MergeResult> {
  return repo.inTurn(async () => {
    const reason = pull.state === 'open' ? dialect.blocker(pull) : `The pull request is ${pull.state}`;
    if (reason) return { merged: false, reason };
    const commit = await repo.bare.merge(tipOf(repo, pull.base) as string, pull.head, `Merge ${pull.branch}`);
    if (!commit) return { merged: false, reason: 'The branches conflict' };
    await land(repo, dialect, pull, commit);
    return { merged: true, commit };
  });
}

export const ELSEWHERE_ONLY = {
  enqueue: () => Promise.reject(new Error('Only GitHub has a merge queue')),
  rerun: () => Promise.reject(new Error('Only GitHub re-runs checks')),
  runPipeline: () => Promise.reject(new Error('Only GitLab has pipelines')),
};

export function addressesOf(webUrl: string): Pick<LabRepo, 'name' | 'cloneUrl' | 'webUrl'> {
  return { name: webUrl.replace('http://', '').toLowerCase(), cloneUrl: `${webUrl}.git`, webUrl };
}

export function peopleOn(
  world: World,
  repo: Repo,
  dialect: Dialect,
): Omit<LabRepo, 'checks' | 'deployments' | 'onChange'> {
  const refOf = (branch: string) =>
    repo.refs.has(`refs/forks/${branch}`) ? `refs/forks/${branch}` : `refs/heads/${branch}`;
  async function moveHead(pull: Pull, commit: string): Promise<void> {
    await setRef(repo, dialect.headRef(pull.number), commit);
    pull.head = commit;
    pull.pushes.push({ commit, time: world.now() });
  }
  async function announcePush(branch: string, before: string | undefined, commit: string): Promise<void> {
    if (refOf(branch).startsWith('refs/heads/')) await dialect.pushed(branch, before ?? NO_COMMIT, commit);
    for (const pull of repo.pulls.filter((one) => one.state === 'open' && one.branch === branch)) {
      await moveHead(pull, commit);
      dialect.pullChanged(pull, 'pushed', before);
    }
  }
  const review = (approves: boolean) => async (number: number, user: string) => {
    const pull = pullOf(repo, number);
    pull.reviews.push({ user, approves, commit: pull.head, time: world.now() });
    dialect.reviewed(pull, user, approves);
  };

  return {
    ...ELSEWHERE_ONLY,
    ...addressesOf(repo.webUrl),
    async rename(path) {
      repo.webUrl = `${new URL(repo.webUrl).origin}/${path}`;
      repo.path = path;
      dialect.renamed?.();
      Object.assign(this, addressesOf(repo.webUrl));
    },
    async setRole(user, role) {
      world.userId(user);
      repo.roles.set(user, role);
    },
    async addToTeam(team, user) {
      world.teams.set(team, (world.teams.get(team) ?? new Set<string>()).add(user));
    },
    commit: (branch, files, { from = DEFAULT_BRANCH, message = `Change ${branch}` } = {}) =>
      repo.inTurn(async () => {
        const ref = refOf(branch);
        const before = repo.refs.get(ref);
        const commit = await repo.bare.commit(
          ref,
          before ?? repo.refs.get(refOf(from)) ?? from,
          files,
          message,
        );
        repo.refs.set(ref, commit);
        repo.commits.add(commit);
        await announcePush(branch, before, commit);
        return commit;
      }),
    forcePush: (branch, commit) =>
      repo.inTurn(async () => {
        const before = repo.refs.get(refOf(branch));
        await setRef(repo, refOf(branch), commit);
        await announcePush(branch, before, commit);
      }),
    tip: async (branch) => repo.refs.get(refOf(branch)) ?? null,
    openPull: (branch, { author = 'author', base = DEFAULT_BRANCH, fork = false } = {}) =>
      repo.inTurn(async () => {
        const head = repo.refs.get(refOf(branch));
        if (!(head && tipOf(repo, base))) throw new Error(`There is no branch ${head ? base : branch}`);
        if (fork) {
          await setRef(repo, `refs/forks/${branch}`, head);
          await setRef(repo, `refs/heads/${branch}`, null);
        }
        const [id, number] = [world.nextId(), dialect.nextNumber('pull')];
        const pull: Pull = {
          id,
          number,
          author,
          branch,
          fork,
          base,
          head,
          state: 'open',
          mergeCommit: null,
          landed: [],
          labels: [],
          pushes: [],
          reviews: [],
        };
        await moveHead(pull, head);
        repo.pulls.push(pull);
        dialect.pullChanged(pull, 'opened');
        return number;
      }),
    openIssue: () =>
      repo.inTurn(() => {
        const number = dialect.nextNumber('issue');
        repo.issues.push(number);
        return number;
      }),
    comment: async (thread, user, body) => String(dialect.comment(threadOf(thread), user, body)?.id ?? ''),
    async editComment(id, body) {
      // A person takes longer than the whole second that GitHub's times resolve.
      noteOf(repo, id).editedAt = world.now() + 1000;
      dialect.edit(noteOf(repo, id), body);
    },
    deleteComment: async (id) => void repo.notes.splice(repo.notes.indexOf(noteOf(repo, id)), 1),
    approve: review(true),
    unapprove: review(false),
    async retarget(number, base) {
      const pull = pullOf(repo, number);
      const before = pull.base;
      pull.base = base;
      dialect.pullChanged(pull, 'retargeted', before);
    },
    async setLabels(number, labels) {
      pullOf(repo, number).labels = labels;
      dialect.pullChanged(pullOf(repo, number), 'labelled');
    },
    merge: (number) => mergePull(repo, dialect, pullOf(repo, number)),
    async close(number) {
      pullOf(repo, number).state = 'closed';
      dialect.pullChanged(pullOf(repo, number), 'closed');
    },
    pullState: async (number) => pullOf(repo, number).state,
    comments: async (thread) =>
      notesOn(repo, threadOf(thread))
        .filter(({ system }) => !system)
        .map(({ id, author, body }) => ({ id: String(id), author, byBot: author === dialect.bot, body })),
    reactions: async (id) => noteOf(repo, id).reactions.map(({ name }) => dialect.reactions[name] ?? name),
  };
}
