// The status of 2,000 targets that the bot has really deployed: through the API, and in a browser.

import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { digest } from '../../src/common/digest.ts';
import { createStore } from '../../src/store/store.ts';
import { startControlPlane } from '../../test/lab/control-plane.ts';
import { eventually } from '../../test/lab/eventually.ts';
import { watching } from '../../test/lab/watching.ts';
import { yaml } from '../../test/support/bots.ts';
import { launchBrowser } from '../../test/support/browser.ts';
import { configMap, deployment, job } from '../../test/support/objects.ts';
import { medians, quantile, type Row, ratio, seconds, tableOf, timed } from './measure.ts';
import { type Rig, withBot } from './rig.ts';
import { startWorker } from './rollouts.ts';
import { names } from './workloads.ts';

const [APPS, VIEWERS, WATCH_MS] = [1000, 20, 30_000];
const ENVIRONMENTS = ['staging', 'production'];
const ENV = { TOKEN: 'the-token-of-the-benchmark', GITHUB_CLIENT_ID: 'id', GITHUB_CLIENT_SECRET: 'secret' };

async function deployFleet({ forge }: Rig) {
  const apps = names(APPS).map((name) => ({
    name,
    path: name,
    namespace: 't-{env}',
    syncOptions: ['CreateNamespace=true'],
  }));
  const environments = Object.fromEntries(
    ENVIRONMENTS.map((name) => [name, { clusters: ['staging'], onMerge: 'sync' }]),
  );
  const repo = await forge.createRepo('acme/fleet', {
    '.wavegate.yml': yaml({ version: 1, environments, apps }),
    ...Object.fromEntries(
      apps.map(({ name }) => [
        `${name}/all.yaml`,
        yaml(deployment(name, '1', {}, {}, { replicas: 0 }), configMap(name)),
      ]),
    ),
  });
  const issue = { kind: 'issue', number: await repo.openIssue() } as const;
  for (const name of ENVIRONMENTS) {
    await repo.comment(issue, 'maintainer', `/sync ${name}`);
    const isDone = async () =>
      (await watching(repo).botComments(issue)).some(({ body }) => body.includes(`${name} succeeded`));
    console.error(`${name}: ${seconds(await timed(() => eventually(isDone, name, 900_000)))}`);
  }
  return repo;
}

export async function measure() {
  const [plane, browser] = await Promise.all([startControlPlane({ audit: true }), launchBrowser()]);
  const config = { apiTokens: [{ name: 'bench', tokenFrom: 'TOKEN', project: 'acme', role: 'read' }] };
  const use = async (rig: Rig): Promise<Row[]> => {
    const { url } = rig.bot;
    await startWorker(rig);
    const repo = await deployFleet(rig);
    const status = async () =>
      (
        await fetch(`${url}/api/v1/status?repository=${repo.name}`, {
          headers: { authorization: `Bearer ${ENV.TOKEN}` },
        })
      ).json();
    await eventually(
      async () => (await status()).targets?.filter(({ health }) => health === 'Healthy').length === 2 * APPS,
    );

    const redis = new Redis(rig.bot.redis.url);
    const user = { id: String((rig.forge as any).hub.world.userId('reader')), login: 'reader' };
    await createStore(redis, 60_000).sessions.put(digest('viewer'), { forge: 'github', user });
    redis.disconnect();
    const context = await browser.newContext();
    await context.addCookies([{ name: 'wavegate_session', value: 'viewer', url }]);
    const page = await context.newPage();
    const time = await medians('status', 7, {
      api: () => timed(status),
      page: () =>
        timed(async () => {
          await page.goto(url);
          await page.getByText('Healthy').first().waitFor();
        }),
    });

    const lags: number[] = [];
    const sign = page.getByText('At PreSync').first();
    for (const name of names(5)) {
      await repo.commit('main', {
        [`${name}/migrate.yaml`]: yaml(job(`migrate-${name}`, 'hang', { hook: 'PreSync' })),
      });
      const began = eventually(() => plane.node.started.some(({ job: its }) => its === `migrate-${name}`));
      await began;
      await sign.waitFor({ state: 'attached' });
      await eventually(
        () => plane.node.started.filter(({ job: its }) => its === `migrate-${name}`).length === 2,
      );
      await delay(2000);
      for (const environment of ENVIRONMENTS)
        await plane.node.finish(`t-${environment}`, `migrate-${name}`, 0);
      // The Job controller takes a second of its own to report that.
      const path = `/apis/batch/v1/namespaces/t-${ENVIRONMENTS.at(-1)}/jobs/migrate-${name}`;
      while (!(await plane.api('GET', path)).body.status.completionTime) await delay(10);
      lags.push(await timed(() => eventually(async () => (await sign.count()) === 0)));
      await eventually(async () => (await rig.pending('rollout')) === 0);
    }
    console.error(`status, change: ${lags.map((it) => it.toFixed(2)).join(' ')}`);
    await page.close();

    const reads = () =>
      plane
        .auditLog()
        .filter(({ userAgent, verb }) => userAgent.startsWith('wavegate') && /get|list/.test(verb)).length;
    async function loadOf(viewers: number): Promise<number> {
      await delay(10_000);
      const [before, end] = [reads(), Date.now() + WATCH_MS];
      const view = async () => {
        for (let etag = ''; Date.now() < end; await delay(400)) {
          const response = await fetch(url, {
            headers: { cookie: 'wavegate_session=viewer', 'if-none-match': etag },
          });
          assert.ok(response.status < 400);
          etag = response.headers.get('etag') ?? '';
          await response.arrayBuffer();
        }
      };
      await Promise.all(Array.from({ length: viewers }, view));
      return reads() - before;
    }
    const [one, many] = [await loadOf(1), await loadOf(VIEWERS)];
    const lag = quantile(lags, 0.5);
    return [
      { cells: ['The API answers', seconds(time.api), ''], target: ['0.3 s', time.api <= 0.3] },
      { cells: ['The first screen shows', seconds(time.page), ''], target: ['1 s', time.page <= 1] },
      { cells: ["A hook's end reaches an open page", seconds(lag), ''], target: ['1 s', lag <= 1] },
      {
        cells: [
          `Reads of the cluster in ${WATCH_MS / 1000} s, with ${VIEWERS} viewers`,
          String(many),
          ratio(many, one, 'one viewer'),
        ],
        target: ['no growth (1.25 ×)', many <= 1.25 * one],
      },
    ];
  };
  try {
    return tableOf('The status of 2,000 targets', await withBot(plane, config, use, ENV));
  } finally {
    await Promise.all([browser.close(), plane.stop()]);
  }
}
