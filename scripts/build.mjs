// Bundles the program. One file a command starts several times faster than hundreds of small modules.
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { noticesFor } from './build/notices.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
const outdir = resolve(process.argv[2] ?? join(root, 'dist'));
/** The heavy packages, and those that read their own files. Every other dependency is bundled. */
const EXTERNAL = [
  '@gitbeaker/*',
  '@kubernetes/client-node',
  '@octokit/rest',
  'bullmq',
  'undici',
  'ioredis',
  'pino',
  'probot',
  'tar-stream',
  'wasmoon',
];

/** esbuild shakes a namespace import, but keeps all of zod's `z` object, with every locale. */
const shakeZod = {
  name: 'shake-zod',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replace(
        /^import \{ z \} from 'zod'/m,
        "import * as z from 'zod'",
      ),
      loader: 'ts',
    }));
  },
};

await rm(outdir, { recursive: true, force: true });
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: { main: 'src/cli/main.ts' },
  outdir,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  mainFields: ['module', 'main'],
  external: EXTERNAL,
  plugins: [shakeZod],
  // Bundled CommonJS packages require Node's own modules.
  banner: {
    js: "import { createRequire as createBundleRequire } from 'node:module'; const require = createBundleRequire(import.meta.url);",
  },
  sourcemap: true,
  sourcesContent: false,
  metafile: true,
  logLevel: 'warning',
});
await writeFile(join(outdir, 'THIRD-PARTY-NOTICES.txt'), noticesFor(root, Object.keys(metafile.inputs)));
