import { join } from 'node:path';
import pLimit from 'p-limit';
import { eventually } from '../../eventually.ts';
import { DEFAULT_BRANCH, type LabRepo, type LabRole, type MergeResult, threadOf } from '../driver.ts';
import { createBare } from '../git.ts';
import { addressesOf, ELSEWHERE_ONLY } from '../people.ts';
import { type Accounts, BOT } from './accounts.ts';
import type { Server } from './server.ts';

/** Gitea has three levels. */
const PERMISSIONS: Record<string, string> = {
  read: 'read',
  triage: 'read',
  write: 'write',
  maintain: 'admin',
  admin: 'admin',
};
const WORDS: Record<string, any> = { pending: 'running', error: 'cancelled', warning: 'skipped' };
const REACTIONS: Record<string, string> = { eyes: 'seen', confused: 'refused' };

export async function driverOf(
  server: Server,
  accounts: Accounts,
  created: any,
): Promise<Omit<LabRepo, 'onChange'>> {
  const { call, attempt } = server;
  let route = `/repos/${created.full_name}`;
  const clone = await createBare(join(server.folder, `clone-${created.id}.git`));
  const inTurn = pLimit(1);
  /** The repository that holds a branch, where it is a fork. */
  const forkOf = new Map<string, any>();
  const forks = new Map<string, any>();
  const authors = new Map<string, string>();

  const homeOf = (branch: string) => forkOf.get(branch) ?? created;
  const remote = (...args: string[]) =>
    clone.git(['-c', `http.extraHeader=${server.gitAuthorization}`, ...args]);
  const push = (branch: string, commit: string) =>
    remote('push', '--quiet', '--force', homeOf(branch).clone_url, `${commit}:refs/heads/${branch}`);
  const tip = async (branch: string) =>
    (await attempt(`GET /repos/${homeOf(branch).full_name}/branches/${encodeURIComponent(branch)}`)).json
      ?.commit?.id ?? null;
  const pullAt = (number: number) => call(`GET ${route}/pulls/${number}`);
  const review = (event: string) => async (number: number, as: string) => {
    await call(
      `POST ${route}/pulls/${number}/reviews`,
      { event, body: 'Reviewed', commit_id: (await pullAt(number)).head.sha },
      { as },
    );
  };

  async function moveToFork(branch: string, author: string): Promise<void> {
    const head = await tip(branch);
    if (!forks.has(author))
      forks.set(
        author,
        await call(`POST ${route}/forks`, { name: `${created.name}-${created.id}` }, { as: author }),
      );
    forkOf.set(branch, forks.get(author));
    if ((await tip(branch)) !== head) await push(branch, head);
    await call(`DELETE ${route}/branches/${encodeURIComponent(branch)}`);
  }

  async function merge(number: number): Promise<MergeResult> {
    if ((await pullAt(number)).state !== 'open')
      return { merged: false, reason: 'The pull request is not open' };
    // Gitea checks for conflicts after each push, and refuses until it has.
    const answer = await eventually(async () => {
      const tried = await attempt(
        `POST ${route}/pulls/${number}/merge`,
        { Do: 'merge' },
        { as: 'maintainer' },
      );
      if (!/try again later/i.test(tried.text)) return tried;
      const { base, head } = await pullAt(number);
      await remote('fetch', '--quiet', created.clone_url, base.sha, `refs/pull/${number}/head`);
      return (await clone.merge(base.sha, head.sha, 'Trial'))
        ? null
        : { ok: false, json: { message: 'The branches conflict' } };
    }, 'Gitea to check the pull request');
    if (!answer.ok) return { merged: false, reason: answer.json.message };
    return { merged: true, commit: (await pullAt(number)).merge_commit_sha };
  }

  return {
    ...ELSEWHERE_ONLY,
    ...addressesOf(created.html_url),
    async rename(path) {
      const [owner, name] = path.split('/');
      if (name !== created.name) Object.assign(created, await call(`PATCH ${route}`, { name }));
      if (owner !== created.owner.login) {
        await accounts.organization(owner);
        await call(`POST /repos/${created.full_name}/transfer`, { new_owner: owner });
      }
      route = `/repos/${path}`;
      Object.assign(created, await call(`GET ${route}`));
      Object.assign(this, addressesOf(created.html_url));
    },
    forcePush: (branch, commit) =>
      inTurn(async () => {
        if (!(await clone.resolve(commit))) await remote('fetch', '--quiet', created.clone_url, commit);
        await push(branch, commit);
      }),
    async setRole(user: string, role: LabRole) {
      await accounts.user(user);
      const path = `${route}/collaborators/${user}`;
      await (role === 'none'
        ? call(`DELETE ${path}`)
        : call(`PUT ${path}`, { permission: PERMISSIONS[role] }));
    },
    addToTeam: accounts.addToTeam,
    commit: (branch, files, { from = DEFAULT_BRANCH, message = `Change ${branch}` } = {}) =>
      inTurn(async () => {
        const parent = (await tip(branch)) ?? (await tip(from)) ?? (from === DEFAULT_BRANCH ? null : from);
        if (parent && !(await clone.resolve(parent)))
          await remote('fetch', '--quiet', homeOf(branch).clone_url, parent);
        const commit = await clone.commit('refs/heads/work', parent, files, message);
        await push(branch, commit);
        return commit;
      }),
    tip,
    async openPull(
      branch,
      { author = 'author', base = DEFAULT_BRANCH, fork = false, title = `Change ${branch}` } = {},
    ) {
      if (fork) await moveToFork(branch, author);
      const head = fork ? `${author}:${branch}` : branch;
      return (await call(`POST ${route}/pulls`, { title, head, base }, { as: author })).number;
    },
    openIssue: async ({ author = 'author' } = {}) =>
      (await call(`POST ${route}/issues`, { title: 'Release' }, { as: author })).number,
    async comment(thread, as, body) {
      const id = String(
        (await call(`POST ${route}/issues/${threadOf(thread).number}/comments`, { body }, { as })).id,
      );
      authors.set(id, as);
      return id;
    },
    editComment: (id, body) =>
      call(`PATCH ${route}/issues/comments/${id}`, { body }, { as: authors.get(id) }),
    deleteComment: (id) => call(`DELETE ${route}/issues/comments/${id}`),
    approve: review('APPROVED'),
    unapprove: review('REQUEST_CHANGES'),
    retarget: (number, base) => call(`PATCH ${route}/pulls/${number}`, { base }),
    merge,
    async setLabels(number, labels) {
      const known = (await call(`GET ${route}/labels`)).map(({ name }: any) => name);
      for (const name of labels.filter((it) => !known.includes(it)))
        await call(`POST ${route}/labels`, { name, color: '#00aabb' });
      await call(`PUT ${route}/issues/${number}/labels`, { labels });
    },
    close: (number) => call(`PATCH ${route}/pulls/${number}`, { state: 'closed' }),
    pullState: (number) => pullAt(number).then(({ merged, state }) => (merged ? 'merged' : state)),
    comments: async (thread) =>
      (await call(`GET ${route}/issues/${threadOf(thread).number}/comments`)).map(
        ({ id, user, body }: any) => ({
          id: String(id),
          author: user.login,
          byBot: user.login === BOT,
          body,
        }),
      ),
    reactions: async (id) =>
      ((await call(`GET ${route}/issues/comments/${id}/reactions`)) ?? []).map(
        ({ content }: any) => REACTIONS[content] ?? content,
      ),
    checks: async (commit) =>
      ((await call(`GET ${route}/commits/${commit}/status?limit=1000`)).statuses ?? []).map(
        ({ context, status, description, target_url }: any) => ({
          name: context,
          state:
            status === 'pending' && description.startsWith('Queued: ') ? 'queued' : (WORDS[status] ?? status),
          title: description.replace(/^Queued: /, ''),
          body: '',
          url: target_url || null,
          annotations: [],
        }),
      ),
    deployments: async () => [],
  };
}
