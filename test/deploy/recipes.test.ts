// Runs the scripts of action.yml and the GitLab job as their runners do. install.test.ts runs the action's build.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { buildCli } from '../lab/cli.ts';
import { projectRoot } from '../lab/programs.ts';
import { createRepository, removeDirectories, tempDirectory } from '../support/git.ts';

afterAll(removeDirectories);

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const map = (wave: string) => `apiVersion: v1
kind: ConfigMap
metadata: { name: settings, annotations: { argocd.argoproj.io/sync-wave: "${wave}" } }
`;
const CONFIG = `version: 1
environments: { staging: { clusters: [a] }, production: { clusters: [b] } }
apps: [{ name: shop, path: the shop }]
`;

function pullRequest(wave: string) {
  const repository = createRepository({ '.wavegate.yml': CONFIG, 'the shop/map.yaml': map('0') });
  repository.git('update-ref', 'refs/remotes/origin/main', repository.first);
  repository.commit({ 'the shop/map.yaml': map(wave) });
  return repository;
}

describe('action.yml', () => {
  const action = parse(read(projectRoot, 'action.yml'));
  const step = action.runs.steps.find(({ id }) => id === 'plan');

  function run(root: string, inputs: Record<string, string> = {}, env: object = { GITHUB_BASE_REF: 'main' }) {
    const runner = tempDirectory({
      summary: '',
      output: '',
      dist: { link: dirname(buildCli()) },
      ci: { link: join(projectRoot, 'ci') },
    });
    const filled = Object.entries<string>(step.env).map(([name, expression]) => {
      const input = /inputs\.([\w-]+)/.exec(expression)![1]!;
      expect(action.inputs).toHaveProperty(input);
      return [name, inputs[input] ?? ''];
    });
    const { status, stdout } = spawnSync(
      'bash',
      ['--noprofile', '--norc', '-eo', 'pipefail', '-c', step.run],
      {
        cwd: root,
        encoding: 'utf8',
        env: {
          PATH: process.env.PATH,
          WAVEGATE_VALIDATE: 'schema',
          HOME: runner,
          RUNNER_TEMP: runner,
          GITHUB_ACTION_PATH: runner,
          GITHUB_STEP_SUMMARY: join(runner, 'summary'),
          GITHUB_OUTPUT: join(runner, 'output'),
          ...env,
          ...Object.fromEntries(filled),
        },
      },
    );
    return { status, stdout, summary: read(runner, 'summary'), output: read(runner, 'output') };
  }

  it('puts no expression into a script', () => {
    for (const { run } of action.runs.steps) expect(run).not.toContain('${{');
  });

  it("writes the chosen environment's change to the summary, and passes", () => {
    const { status, summary, output } = run(pullRequest('1').root, { environment: 'staging', app: 'shop' });
    expect(status).toBe(0);
    expect(summary).toMatch(/1 changed/);
    expect(summary).not.toContain('production');
    expect(output).toContain('blocking=false');
    expect(read(/markdown-file=(.*)/.exec(output)![1]!)).toBe(summary);
  });

  it('fails on a blocking risk, after writing the summary and the SARIF', () => {
    const { root, first } = pullRequest('soon');
    const { status, summary, output } = run(
      root,
      { base: first, path: 'the shop', 'sarif-file': 'out/a b.sarif' },
      {},
    );
    expect(status).toBe(1);
    expect(summary).toContain('invalid-annotation');
    expect(output).toContain('blocking=true');
    expect(JSON.parse(read(root, 'out/a b.sarif')).runs[0].results).toMatchObject([
      { ruleId: 'invalid-annotation' },
    ]);
  });

  it('plans a first install where there is no base', () => {
    expect(run(pullRequest('1').root, {}, {})).toMatchObject({
      status: 0,
      summary: expect.stringMatching(/added/),
    });
  });

  it('says what to do about a base that was not fetched', () => {
    const { status, summary, output } = run(pullRequest('1').root, {}, { GITHUB_BASE_REF: 'release' });
    expect({ status, output }).toEqual({ status: 2, output: '' });
    expect(summary).toContain('fetch-depth: 0');
  });

  it('keeps an input, and all that it prints, as text', () => {
    const { root } = pullRequest('1');
    const { status, stdout } = run(root, { app: '$(touch made) *' });
    expect(status).toBe(2);
    expect(stdout).toMatch(/^::stop-commands::(.+)\n.*no app named "\$\(touch made\) \*"[\s\S]*\n::\1::\n$/);
    expect(existsSync(join(root, 'made'))).toBe(false);
  });
});

describe('the GitLab job', () => {
  const job = parse(read(projectRoot, 'ci/wavegate.gitlab-ci.yml'))['wavegate-plan'];

  function run(root: string, variables: object) {
    const home = tempDirectory({ wavegate: { link: buildCli() } });
    const env = {
      PATH: home + delimiter + process.env.PATH,
      HOME: home,
      WAVEGATE_VALIDATE: 'schema',
      CI_PROJECT_DIR: root,
      ...variables,
    };
    const { status, stdout, stderr } = spawnSync('sh', ['-ec', job.script.join('\n')], {
      cwd: root,
      env,
      encoding: 'utf8',
    });
    return { status, log: stdout + stderr, artifact: read(root, job.artifacts.paths[0]) };
  }

  it("compares a merged result with the target's tip, and passes", () => {
    const { root, first } = pullRequest('1');
    const { status, log, artifact } = run(root, {
      CI_MERGE_REQUEST_TARGET_BRANCH_SHA: first,
      CI_MERGE_REQUEST_DIFF_BASE_SHA: 'HEAD',
      WAVEGATE_PLAN_ENV: 'staging',
    });
    expect(status).toBe(0);
    for (const text of [log, artifact]) expect(text).toContain('1 changed');
    expect(log).not.toContain('production');
  });

  it('starts no pipeline of its own, and compares a branch with the default one', () => {
    expect(job.rules ?? job.only).toBeUndefined();
    const { root } = pullRequest('soon');
    expect(run(root, { CI_COMMIT_BRANCH: 'change', CI_DEFAULT_BRANCH: 'main' }).status).toBe(1);
    expect(run(root, { CI_COMMIT_BRANCH: 'main', CI_DEFAULT_BRANCH: 'main' }).status).toBe(0);
  });

  it('fails on a blocking risk, and still leaves the plan', () => {
    const { root, first } = pullRequest('soon');
    const { status, log, artifact } = run(root, {
      CI_MERGE_REQUEST_DIFF_BASE_SHA: first,
      WAVEGATE_PLAN_PATH: 'the shop',
    });
    expect(status).toBe(1);
    for (const text of [log, artifact]) expect(text).toContain('invalid-annotation');
  });
});

describe("CI's last line", () => {
  const file = (status: string, ...tests: string[]) => ({
    status,
    assertionResults: tests.map((status) => ({ status })),
  });

  it.each([
    ['skips', [file('passed', 'passed', 'skipped')], '0', '0', '1 passed, 0 failed'],
    ['failed tests', [file('failed', 'passed', 'failed', 'failed')], '1', '0', '1 passed, 2 failed'],
    ['a file that does not load, and a failed check', [file('failed')], '1', '1', '0 passed, 2 failed'],
    ['an error outside any test', [file('passed', 'passed')], '1', '0', '1 passed, 1 failed'],
  ])('counts %s', (_, testResults, testStatus, failedChecks, line) => {
    const report = join(tempDirectory({ report: JSON.stringify({ testResults }) }), 'report');
    const args = [join(projectRoot, '.ci/count.mjs'), report, testStatus, failedChecks];
    expect(spawnSync(process.execPath, args, { encoding: 'utf8' })).toMatchObject({
      stdout: `${line}\n`,
      status: line.endsWith(' 0 failed') ? 0 : 1,
    });
  });
});
