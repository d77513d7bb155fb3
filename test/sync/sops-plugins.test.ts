import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { buildCli } from '../lab/cli.ts';
import { removeDirectories } from '../support/git.ts';
import { job } from '../support/objects.ts';
import { ageKey, sopsEncrypt } from '../support/sops.ts';
import { useLab } from '../support/syncs.ts';
import { terminalOn } from '../support/terminal.ts';

const lab = useLab();
beforeAll(() => void buildCli());
afterAll(removeDirectories);

const key = ageKey();
const KEYED = { SOPS_AGE_KEY: key.identity };
const PASSWORD = 'correct horse battery';
const SECRET = `apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\nstringData:\n  password: ${PASSWORD}\n`;
const DATA_ONLY = ['--encrypted-regex', '^(data|stringData)$'];
const encrypted = (text, type = 'yaml', flags: string[] = []) => sopsEncrypt(key, text, type, flags);
const manifest = encrypted(SECRET, 'yaml', DATA_ONLY);
const migrate = JSON.stringify(job('migrate', '1', { hook: 'PreSync' }));
const generator = (fields) =>
  `generatorOptions: { disableNameSuffixHash: true }\nsecretGenerator: [{ name: login, ${fields} }]`;
const CHART = { 'app/Chart.yaml': 'apiVersion: v2\nname: c\nversion: 1.0.0\n' };

describe.concurrent('SOPS', () => {
  it.each([
    ['a manifest', { 'app/login.yaml': manifest }],
    [
      'a manifest saved with a BOM and CRLF',
      { 'app/login.yaml': `\ufeff${manifest.replaceAll('\n', '\r\n')}` },
    ],
    ['a manifest that is encrypted whole', { 'app/login.yaml': encrypted(SECRET) }],
    [
      'a JSON manifest',
      {
        'app/login.json': encrypted(
          JSON.stringify({
            apiVersion: 'v1',
            kind: 'Secret',
            metadata: { name: 'login' },
            stringData: { password: PASSWORD },
          }),
          'json',
          DATA_ONLY,
        ),
      },
    ],
    [
      'a resource that Kustomize edits',
      {
        'app/login.yaml': manifest,
        'app/kustomization.yaml': 'resources: [login.yaml]\nlabels: [{ pairs: { a: b } }]',
      },
    ],
    [
      'the file of a KSOPS generator',
      {
        'app/login.yaml': manifest,
        'app/ksops.yaml':
          'apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: { name: k }\nfiles: [login.yaml]',
        'app/kustomization.yaml': 'generators: [ksops.yaml]',
      },
    ],
    [
      "a generator's envs",
      {
        'app/login.env': encrypted(`password=${PASSWORD}\n`, 'dotenv'),
        'app/kustomization.yaml': generator('envs: [login.env]'),
      },
    ],
    [
      "a generator's file",
      {
        'app/password': encrypted(PASSWORD, 'binary'),
        'app/kustomization.yaml': generator('files: [password]'),
      },
    ],
  ])('decrypts %s', async (_, files) => {
    const app = await terminalOn(lab, { files });
    const run = await app.sync([], KEYED);
    expect(run.code, run.output).toBe(0);
    expect(await app.secret('login')).toEqual({ password: PASSWORD });
    expect((await app.get('Secret', 'login')).sops).toBeUndefined();
    const plan = await app.run(['plan', '--validate', 'schema', '--format', 'json'], KEYED);
    const records = await app.exec('kubectl', 'get', 'configmaps', '--namespace=wavegate-system', '-o=json');
    expect(run.output + plan.output + records).not.toContain(PASSWORD);
  });

  it('decrypts Helm values, and masks them wherever a refusal quotes them', async () => {
    const template =
      'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: app, labels: { who: "{{ .Values.who }}" } }';
    const files = {
      ...CHART,
      'app/templates/a.yaml': template,
      'app/secrets.yaml': encrypted('who: operator'),
    };
    const app = await terminalOn(lab, { files, helm: { valueFiles: ['secrets://secrets.yaml'] } });
    expect((await app.sync([], KEYED)).code).toBe(0);
    expect((await app.get('ConfigMap', 'app')).metadata.labels.who).toBe('operator');
    app.write({ 'app/secrets.yaml': encrypted(`who: ${PASSWORD}`) });
    const refused = await app.sync([], KEYED);
    expect(refused.output).toContain('metadata.labels');
    app.write({
      'app/templates/b.yaml': `{{ if hasPrefix "correct" .Values.who }}{{ fail .Values.who }}{{ end }}`,
    });
    const failed = await app.sync([], KEYED);
    expect(failed.output).toContain('b.yaml');
    expect(refused.output + failed.output).not.toContain(PASSWORD);
  });

  it.each([
    ['no key', manifest, {}, 'no key at hand opens it'],
    ['another key', manifest, { SOPS_AGE_KEY: ageKey().identity }, `It is encrypted for ${key.recipient}`],
    ['an edit without sops', manifest.replace('name: login', 'name: other'), KEYED, 'its MAC does not match'],
    ['a renamed key', manifest.replace('password:', 'token:'), KEYED, 'moved to another key'],
  ])('stops before the first write for %s', async (_, text, env, cause) => {
    const app = await terminalOn(lab, { files: { 'app/login.yaml': text, 'app/migrate.yaml': migrate } });
    const run = await app.sync([], { XDG_CONFIG_HOME: app.repository.root, ...env });
    expect(run.code).toBe(1);
    expect(run.output).toContain('app/login.yaml cannot be decrypted');
    expect(run.output).toContain(cause);
    expect(await app.get('Job', 'migrate')).toBeNull();
  });
});

describe.concurrent('plugins', () => {
  const prints = (text) => ({
    command: ['sh', '-c'],
    args: [`echo "{apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {text: '${text}'}}"`],
  });
  async function withPlugins(plugins, source, files = {}) {
    const app = await terminalOn(lab, {
      files: { 'app/app.txt': 'hello', 'plugins.yml': JSON.stringify({ plugins }), ...files },
    });
    app.configure(source);
    const sync = () => app.sync(['--plugins', 'plugins.yml'], { DEPLOY_TOKEN: 'token' });
    const text = async () => {
      const run = await sync();
      expect(run.code, run.output).toBe(0);
      return (await app.get('ConfigMap', 'made')).data.text;
    };
    return { ...app, sync, text };
  }

  it("runs init and generate with Argo CD's variables, the repository's files, and none of ours", async () => {
    const definition = {
      init: { command: ['cp', '../shared/x.txt', 'copy'] },
      generate: prints(
        '$(cat app.txt copy) $ARGOCD_APP_NAME $ARGOCD_ENV_TIER $PARAM_MY_LIST_1 $PARAM_M_A_B [$DEPLOY_TOKEN$KUBECONFIG]',
      ),
    };
    const parameters = [
      { name: 'my-list', array: ['a', 'b'] },
      { name: 'm', map: { 'a.b': 'c' } },
    ];
    const plugin = { name: 'text', env: [{ name: 'TIER', value: 'of-$ARGOCD_APP_NAME' }], parameters };
    const app = await withPlugins({ text: definition }, { plugin }, { 'shared/x.txt': '!' });
    expect(await app.text()).toBe('hello! shop of-shop b c []');
  });

  it.each([
    [{ fileName: './*.txt' }],
    [{ find: { glob: '**/app.txt' } }],
    [{ find: { command: ['sh', '-c', 'ls *.txt'] } }],
  ])('is found by %j', async (discover) => {
    const other = { discover: { fileName: '*.cue' }, generate: prints('wrong') };
    expect(
      await (await withPlugins({ other, text: { discover, generate: prints('found') } }, {})).text(),
    ).toBe('found');
  });

  it('stops the run if it is unknown, or fails', async () => {
    const generate = { command: ['sh', '-c', 'echo "no such module" >&2; exit 3'] };
    const unknown = await (await withPlugins({ text: { generate } }, { plugin: { name: 'txet' } })).sync();
    expect(unknown).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/\.wavegate\.yml.*plugin txet.*"text"/),
    });
    const failing = await (await withPlugins({ text: { generate } }, { plugin: { name: 'text' } })).sync();
    expect(failing).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('the plugin text failed: no such module'),
    });
  });

  it('cannot be defined by the repository', async () => {
    const run = await (await withPlugins({}, { plugin: { name: 'x', generate: prints('x') } })).sync();
    expect(run).toMatchObject({ code: 2, stderr: expect.stringContaining('generate') });
  });
});
