// Installs and upgrades a chart with Helm on one lab cluster and with wavegate on another, and compares the two.
// Usage: npm run compare-helm -- CHART INSTALL-VALUES.yaml UPGRADE-VALUES.yaml
// The stand-in node runs no container. GIVEN names a file of the objects that the chart's hooks would have made.
import { execFile } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { formatPath } from '../src/manifest/json.ts';
import { differences } from '../src/plan/changes.ts';
import { runCli } from '../test/lab/cli.ts';
import { startControlPlane } from '../test/lab/control-plane.ts';
import { labBin } from '../test/lab/programs.ts';
import { createRepository, removeDirectories } from '../test/support/git.ts';

const KINDS =
  'deploy,sts,ds,job,cronjob,svc,cm,secret,sa,pvc,ing,ingressclass,netpol,pdb,hpa,role,rolebinding,clusterrole,clusterrolebinding,validatingwebhookconfiguration';
/** What each tool marks its objects with, and what the cluster assigns. */
const OWN = /wavegate\.io|meta\.helm\.sh|managed-by|controller-uid|clusterIP|[nN]odePort|volumeName/;

process.env.PATH = `${labBin}:${process.env.PATH}`;
const [chart = '', ...stages] = process.argv
  .slice(2)
  .map((path) => resolve(process.env.INIT_CWD ?? '', path));
const [helm, ours] = await Promise.all([startControlPlane(), startControlPlane()]);
const exec = async (plane, program, ...args) =>
  (
    await promisify(execFile)(program, args, {
      env: { ...process.env, KUBECONFIG: plane.kubeconfig },
      maxBuffer: 2 ** 28,
    })
  ).stdout;

async function objectsOn(plane) {
  const { items } = JSON.parse(await exec(plane, 'kubectl', 'get', KINDS, '--namespace=shop', '-o=json'));
  const kept = items.filter(
    ({ type, metadata }) => type !== 'helm.sh/release.v1' && metadata.name.startsWith('shop'),
  );
  return Object.fromEntries(
    kept.map(({ status: _, metadata: { name, labels, annotations }, ...rest }) => [
      `${rest.kind}/${name}`,
      { ...rest, metadata: { labels: { ...labels }, annotations: { ...annotations } } },
    ]),
  );
}

/** The Jobs whose pods have started since the `from`th pod. A Job's pod has one suffix, and a Deployment's two. */
const hooksOn = (plane, from, objects) =>
  plane.node.started
    .slice(from)
    .map(({ name }) => name.replace(/-\w+$/, ''))
    .filter(
      (name) =>
        !objects[`StatefulSet/${name}`] &&
        !objects[`DaemonSet/${name}`] &&
        !objects[`Deployment/${name.replace(/-\w+$/, '')}`],
    );

const app = { name: 'shop', path: 'chart', namespace: 'shop', prune: true };
const { root } = createRepository({
  '.wavegate.yml': JSON.stringify({
    version: 1,
    environments: { lab: { clusters: ['lab'] } },
    apps: [{ ...app, helm: { lifecycle: 'helm', valueFiles: ['/values.yaml'] } }],
  }),
});
cpSync(chart, join(root, 'chart'), { recursive: true });
try {
  const context = (await exec(ours, 'kubectl', 'config', 'current-context')).trim();
  for (const plane of [helm, ours]) {
    await exec(plane, 'kubectl', 'create', 'namespace', 'shop');
    if (process.env.GIVEN)
      await exec(plane, 'kubectl', 'create', '--namespace=shop', '-f', process.env.GIVEN);
  }
  let earlier = [{}, {}];
  for (const values of stages) {
    const seen = [helm, ours].map(({ node }) => node.started.length);
    cpSync(values, join(root, 'values.yaml'));
    const [run] = await Promise.all([
      runCli(['sync', '--env=lab', `--context=${context}`, '--timeout=40s'], {
        cwd: root,
        env: { KUBECONFIG: ours.kubeconfig },
      }),
      exec(helm, 'helm', 'upgrade', '--install', 'shop', chart, '-n=shop', `--values=${values}`),
    ]);
    const now = await Promise.all([helm, ours].map(objectsOn));
    console.log(`\n${values}: ${run.stdout.trim()}`);
    if (run.code !== 0) console.log(run.stderr);
    console.log(`Objects: ${now.map((it) => Object.keys(it).length).join(' with Helm, ')} with wavegate`);
    console.log(
      `Hooks: ${[helm, ours].map((plane, index) => `[${hooksOn(plane, seen[index], now[index])}]`).join(' with Helm, ')} with wavegate`,
    );
    const changed = now.map(
      (it, index) => new Set(differences(earlier[index], it).map(({ path }) => formatPath(path))),
    );
    for (const name of differences(now[0], now[1]).map(({ path }) => formatPath(path)))
      if (!OWN.test(name))
        console.log(`Differs: ${name} (${changed.map((it) => (it.has(name) ? 'new' : 'kept')).join(', ')})`);
    earlier = now;
  }
} finally {
  await Promise.all([helm.stop(), ours.stop()]);
  removeDirectories();
}
