import { describe, expect, it } from 'vitest';
import { connectRedis } from '../../src/store/connect.ts';
import { eventually } from '../lab/eventually.ts';
import { useBot, yaml } from '../support/bots.ts';
import { configMap, secret } from '../support/objects.ts';
import { ageKey, sopsEncrypt } from '../support/sops.ts';

const key = ageKey();
const generate = { command: ['sh', '-c', 'sed s/VERSION/7/ version.in'] };
const rig = useBot({
  kinds: ['github'],
  env: { WAVEGATE_SHOP_KEY: key.identity, SOPS_AGE_KEY: key.identity },
  config: { driftEvery: '2s', plugins: { sed: { generate } } },
  projects: { keyed: { sops: { envFrom: { SOPS_AGE_KEY: 'WAVEGATE_SHOP_KEY' } }, plugins: ['sed'] } },
});

const sealed = (object) =>
  sopsEncrypt(key, yaml(object), 'yaml', ['--encrypted-regex', '^(data|stringData)$']);
const CHART = { 'shop/Chart.yaml': 'apiVersion: v2\nname: c\nversion: 1.0.0\n' };

async function allOfRedis() {
  const redis = await connectRedis(rig.bot.redis.url, 'impatient', () => {});
  await redis.config('SET', 'rdbcompression', 'no');
  const dumps = await Promise.all((await redis.keys('*')).map((name) => redis.dumpBuffer(name)));
  redis.disconnect();
  return dumps.join('\n');
}

describe.concurrent("a project's keys and plugins", () => {
  it('decrypt for a merge, and no clear text reaches a comment, a log or Redis, also through drift', async () => {
    const files = (version) => ({ 'shop/all.yaml': sealed(configMap('shop', { version })) });
    const shop = await rig.newRepo('github', { owner: 'keyed', files: files('first clear text') });
    await shop.start('staging');
    const { commit, number: pull } = await shop.land(files('second clear text'));
    expect((await shop.finished(commit, 'wavegate/staging')).state).toBe('success');
    expect(await shop.live('staging')).toBe('second clear text');
    await rig.plane.api('PATCH', shop.path('staging', 'configmaps', 'shop'), {
      data: { version: 'by hand' },
    });
    await eventually(async () => (await allOfRedis()).includes('OutOfSync'), 'the drift check');
    const said = [await shop.command('/history staging'), JSON.stringify(await shop.repo.comments(pull))];
    expect([...said, rig.bot.logs(), await allOfRedis()].join()).not.toContain('clear text');
  });

  it("are not another project's, nor are the server's own variables", async () => {
    const shop = await rig.newRepo('github', {
      files: { 'shop/all.yaml': sealed(secret('login', { a: 'b' })) },
    });
    expect(await shop.command('/sync staging')).toMatch(
      /shop\/all\.yaml cannot be decrypted: its project has no keys/,
    );
  });

  it.each([
    ['keyed', /succeeded/, '7'],
    ['acme', /plugin sed, which the operator has not defined and allowed/, null],
  ])('render for the project %s only if it is allowed the plugin', async (owner, answer, live) => {
    const files = {
      'shop/version.in': yaml(configMap('shop', { version: 'VERSION' })).replace('VERSION', '"VERSION"'),
    };
    const shop = await rig.newRepo('github', {
      owner,
      files,
      apps: [{ name: 'shop', plugin: { name: 'sed' } }],
    });
    expect(await shop.command('/sync staging')).toMatch(answer);
    expect(await shop.live('staging')).toBe(live);
  });
});

describe.concurrent("a chart under Helm's lifecycle", () => {
  const apps = [{ name: 'shop', helm: { lifecycle: 'helm' } }];
  const says = (text) => ({
    'shop/templates/a.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: shop }\ndata: { version: "${text}" }`,
  });

  it('looks up nothing outside its project', async () => {
    const files = { ...CHART, ...says('{{ (lookup `v1` `ConfigMap` `kube-system` `any`).kind }}') };
    const shop = await rig.newRepo('github', { apps, files });
    expect(await shop.command('/sync staging')).toContain('outside its project');
  });

  it('deploys an edit that only an upgrade shows', async () => {
    const shop = await rig.newRepo('github', { apps, files: { ...CHART, ...says('1') } });
    await shop.start('staging');
    const { commit } = await shop.land(says('{{ if .Release.IsUpgrade }}2{{ else }}1{{ end }}'));
    expect((await shop.finished(commit, 'wavegate/staging')).state).toBe('success');
    expect(await shop.live('staging')).toBe('2');
  });
});
