// Builds the Dockerfile with buildah, and runs a plan and a sync against the lab from inside the image.
// It pulls no image: both base images are stand-ins, made here from Debian and conda-forge. Run it as root.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, cpSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startControlPlane } from '../test/lab/control-plane.ts';
import { temporaryFolder } from '../test/lab/processes.ts';
import { labBin, projectRoot } from '../test/lab/programs.ts';
import { writeFiles } from '../test/support/git.ts';
import { ageKey, sopsEncrypt } from '../test/support/sops.ts';

assert.equal(process.getuid?.(), 0, 'debootstrap and buildah need root.');
process.env.PATH = `${labBin}:${process.env.PATH}`;
const folder = temporaryFolder('image');
const at = (...path: string[]) => join(folder.path, ...path);
const run = async (program: string, ...args: string[]) =>
  (await promisify(execFile)(program, args, { maxBuffer: 2 ** 28 })).stdout.trim();
const STORAGE = ['--root', at('storage'), '--runroot', at('run'), '--storage-driver', 'vfs'];
const buildah = (...args: string[]) => run('buildah', ...STORAGE, ...args);
const CERTIFICATES = '/etc/ssl/certs/ca-certificates.crt';
const [, nodeVersion] =
  /NODE_IMAGE=node:([\d.]+)/.exec(readFileSync(join(projectRoot, 'Dockerfile'), 'utf8')) ?? [];

async function step<T>(name: string, work: () => Promise<T>): Promise<T> {
  const start = Date.now();
  const result = await work();
  console.log(`✓ ${name} (${Math.round((Date.now() - start) / 1000)} s)`);
  return result;
}

async function install() {
  if (await run('sh', '-c', 'command -v buildah && command -v debootstrap').catch(() => '')) return;
  await run('apt-get', 'update');
  await run('apt-get', 'install', '--yes', '--no-install-recommends', 'buildah', 'debootstrap');
}

/** One image stands in for both: Debian, with Node and micromamba, and this machine's way to the package registries. */
async function standIn() {
  const root = at('rootfs');
  const micromamba = await run('sh', '-c', 'command -v micromamba');
  await Promise.all([
    run('debootstrap', '--variant=minbase', 'bookworm', root),
    run(
      micromamba,
      'create',
      '--yes',
      '--prefix',
      at('node'),
      '--override-channels',
      '--channel',
      'conda-forge',
      `nodejs=${nodeVersion}`,
    ),
  ]);
  await run(
    'sh',
    '-c',
    `rm -f ${root}/var/cache/apt/archives/*.deb && rm -r ${at('node', 'include')} && cp -a ${at('node')} ${root}/opt/node`,
  );
  for (const name of ['node', 'npm'])
    await run('ln', '-s', `/opt/node/bin/${name}`, join(root, 'usr/local/bin', name));
  copyFileSync(micromamba, join(root, 'usr/bin/micromamba'));
  for (const path of [CERTIFICATES, '/etc/apt/apt.conf.d', '/root/.npmrc', '/root/.condarc'].filter(
    existsSync,
  ))
    cpSync(path, join(root, path), {
      recursive: true,
      filter: (file) => !/packagekit|appstream|docker/.test(file),
    });
  copyFileSync(CERTIFICATES, join(root, 'opt/certificates.crt'));
  const container = await buildah('from', 'scratch');
  await buildah('add', container, root, '/');
  const trust = ['NODE_EXTRA_CA_CERTS', 'MAMBA_SSL_VERIFY'].flatMap((name) => [
    '--env',
    `${name}=/opt/certificates.crt`,
  ]);
  await buildah(
    'config',
    ...trust,
    '--env',
    'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
    container,
  );
  await buildah('commit', '--rm', '--disable-compression', container, 'stand-in');
}

const key = ageKey();
const SECRET =
  'apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\nstringData:\n  password: from the image\n';

/** A chart and a kustomization with an encrypted file, so that helm, kustomize and sops all run. */
async function tryAs(container: string, user: string, plane: Awaited<ReturnType<typeof startControlPlane>>) {
  const namespace = `as-${user.replace(/:.*/, '') || 'itself'}`;
  const work = at(namespace);
  mkdirSync(work);
  writeFiles(work, {
    '.wavegate.yml': JSON.stringify({
      version: 1,
      environments: { lab: { clusters: ['lab'] } },
      apps: ['chart', 'overlay'].map((name) => ({
        name,
        path: name,
        namespace,
        syncOptions: ['CreateNamespace=true'],
      })),
    }),
    'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0\n',
    'chart/templates/a.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: "{{ .Release.Name }}" }\n',
    'overlay/kustomization.yaml': 'resources: [login.yaml]\n',
    'overlay/login.yaml': sopsEncrypt(key, SECRET, 'yaml', ['--encrypted-regex', '^stringData$']),
    kubeconfig: execFileSync('kubectl', ['config', 'view', '--flatten', '--kubeconfig', plane.kubeconfig]),
  });
  await run('chmod', '-R', 'a+rX', work);
  const context = await run('kubectl', 'config', 'current-context', '--kubeconfig', plane.kubeconfig);
  const options = [
    '--isolation',
    'chroot',
    '--volume',
    `${work}:/${namespace}`,
    '--workingdir',
    `/${namespace}`,
  ];
  const env = ['--env', `KUBECONFIG=/${namespace}/kubeconfig`, '--env', `SOPS_AGE_KEY=${key.identity}`];
  const inside = (...args: string[]) =>
    buildah('run', ...options, ...env, ...(user ? ['--user', user] : []), container, '--', ...args);
  assert.equal(await inside('id', '-u'), user.replace(/:.*/, '') || '10001');
  assert.equal(await inside('node', '--version'), `v${nodeVersion}`);
  await inside('sh', '-c', 'touch "$HOME/$(id -u)"');
  const wavegate = (...args: string[]) => inside('tini', '-s', '--', 'wavegate', ...args);
  assert.match(await wavegate('plan', '--validate', 'server'), /2 apps/);
  assert.match(await wavegate('sync', '--env', 'lab', '--context', context), /succeeded/);
  const { body } = await plane.api('GET', `/api/v1/namespaces/${namespace}/secrets/login`);
  assert.equal(atob(body.data.password), 'from the image');
}

try {
  chmodSync(folder.path, 0o755);
  await step('buildah and debootstrap are installed', install);
  await step('A stand-in for the base images is made', standIn);
  const bases = ['NODE_IMAGE', 'MICROMAMBA_IMAGE'].flatMap((name) => [
    '--build-arg',
    `${name}=localhost/stand-in`,
  ]);
  await step('The Dockerfile builds', () =>
    buildah(
      'build',
      '--isolation',
      'chroot',
      '--pull-never',
      '--format',
      'docker',
      ...bases,
      '--tag',
      'wavegate',
      projectRoot,
    ),
  );
  const container = await buildah('from', '--pull-never', 'localhost/wavegate');
  const plane = await startControlPlane();
  try {
    await step('It plans and syncs as its own user', () => tryAs(container, '', plane));
    await step('It plans and syncs as an arbitrary user', () => tryAs(container, '1000650000:0', plane));
  } finally {
    await plane.stop();
  }
} finally {
  folder.remove();
}
