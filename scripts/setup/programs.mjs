import { accessSync, constants, existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { run, SetupError } from './run.mjs';

/** Each program, and the conda-forge package that holds it. */
const PACKAGES = {
  etcd: 'etcd=3.4.16',
  'kube-apiserver': 'kubernetes-server=1.34.3',
  'kube-controller-manager': 'kubernetes-server=1.34.3',
  kubectl: 'kubernetes-client=1.34.3',
  'redis-server': 'redis-server=8.8.0',
  helm: 'kubernetes-helm=4.2.0',
  kustomize: 'kustomize=5.8.1',
  gitea: 'gitea=1.25.5',
  sops: 'go-sops=3.13.1',
  'age-keygen': 'age=1.3.1',
};

const INSTALLERS = ['micromamba', 'mamba', 'conda'];

function isIn(folders, program) {
  return folders.some((folder) => {
    try {
      accessSync(join(folder, program), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

export function installPrograms(root) {
  const prefix = join(root, '.lab', 'env');
  const folders = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), join(prefix, 'bin')];
  const missing = Object.keys(PACKAGES).filter((program) => !isIn(folders, program));
  if (missing.length === 0) return;

  const installer = INSTALLERS.find((program) => isIn(folders, program));
  if (!installer) {
    throw new SetupError(
      `The lab needs ${missing.join(', ')}. Put them on PATH, or install micromamba, mamba or conda ` +
        'and run this again to have them installed into .lab/env.',
    );
  }
  console.log(`Installing ${missing.join(', ')} into .lab/env`);
  const verb = existsSync(join(prefix, 'conda-meta')) ? 'install' : 'create';
  const packages = new Set(missing.map((program) => PACKAGES[program]));
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  run(installer, [verb, '--yes', '--quiet', '--prefix', prefix, ...channel, ...packages], root);

  const absent = missing.filter((program) => !isIn(folders, program));
  if (absent.length > 0)
    throw new SetupError(`${installer} did not install ${absent.join(', ')}. Put them on PATH.`);
}
