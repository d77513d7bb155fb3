import { describe, expect, it } from 'vitest';
import { eventually } from '../lab/eventually.ts';
import { migration, useBot, version } from '../support/bots.ts';

const rig = useBot({ kinds: ['github'], config: { catchUpEvery: '2s' } });
const [PLAN, STAGING] = ['wavegate/plan', 'wavegate/staging'];

describe.concurrent('on GitHub', () => {
  it('a merge group whose webhook is lost gets its check all the same', async () => {
    const shop = await rig.newRepo('github');
    shop.forge.faults.dropWebhooks({
      when: ({ event, body }) => event === 'merge_group' && body.includes(shop.id),
    });
    const head = await shop.repo.enqueue((await shop.propose(version(2))).number);
    expect((await shop.finished(head, PLAN)).state).toBe('success');
  });

  it('"Re-run" resumes a failed rollout for whoever may command it, and repeats no hook that succeeded', async () => {
    const environments = {
      staging: { clusters: ['staging'], onMerge: 'sync', commands: { role: 'maintain' } },
    };
    const shop = await rig.newRepo('github', { environments });
    await shop.start('staging');
    const { commit, number } = await shop.land({ ...version(2), ...migration('hang') });
    await shop.running('staging');
    await shop.finish('staging', 1);
    expect((await shop.finished(commit, STAGING)).state).toBe('failure');
    const told = (words) =>
      eventually(
        async () => (await shop.botComments(number)).some(({ body }) => body.includes(words)),
        words,
      );
    await shop.repo.rerun(commit, STAGING, 'author');
    await told('maintain');
    await shop.repo.rerun(commit, STAGING);
    await shop.running('staging', 2);
    await shop.finish('staging');
    await shop.finished(commit, STAGING, ({ state }) => state === 'success');
    await shop.repo.rerun(commit, STAGING);
    await told('Re-run resumes only');
    expect(shop.ran('staging')).toBe(2);
  });
});
