import assert from 'node:assert/strict';
import { once } from 'node:events';
import { watching } from '../test/lab/watching.ts';
import { BROKEN, SHOP } from './example.ts';
import type { Stage } from './stage.ts';

const WEB = 'apps/shop/base/web.yaml';

/** Deploys version 1, and opens one pull request that is blocked and one that is fine. */
export async function prepareLive({ repo }: Stage) {
  const watch = watching(repo);
  const issue = { kind: 'issue', number: await repo.openIssue() } as const;
  for (const name of ['staging', 'production'])
    assert.match(await watch.say(issue, 'maintainer', `/sync ${name}`), /succeeded/);
  const blocked = await watch.propose(BROKEN, { title: 'Take payments' });
  const fine = await watch.propose(
    { [WEB]: SHOP[WEB]?.replace(':1.0', ':1.1') ?? '' },
    { title: 'Release web 1.1' },
  );
  assert.deepEqual([blocked.plan.state, fine.plan.state], ['failure', 'success']);
  return { blocked, fine };
}

export async function stayOpen(stage: Stage): Promise<void> {
  const { blocked, fine } = await prepareLive(stage);
  const { forge, repo, plane, bot } = stage;
  console.log(`
Sign in     ${forge.login?.url}
User        ${forge.login?.user}
Password    ${forge.login?.password}

Dashboard   ${bot.url}
Blocked     ${repo.webUrl}/pulls/${blocked.number}
Passing     ${repo.webUrl}/pulls/${fine.number}
Cluster     kubectl --kubeconfig ${plane.kubeconfig} -n shop-staging get all

Read the blocked plan, then fix it on its branch, in the browser or with git: in
apps/shop/base/migrate.yaml, change "hook: PreSync" to "hook: Sync". Then comment
/sync staging, and merge. Ctrl-C stops everything.`);
  await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
}
