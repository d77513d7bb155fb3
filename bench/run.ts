// `npm run bench` runs every benchmark, and `npm run bench -- sync` only those named.
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';

export interface Benchmark {
  /** Progress goes to stderr. `markdown` is ready for docs/performance.md. */
  measure(): Promise<{ markdown: string; met: boolean }>;
}

const BENCHMARKS: Record<string, () => Promise<Benchmark>> = {
  sync: () => import('./sync/index.ts'),
  plan: () => import('./review/plan.ts'),
  repositories: () => import('./review/repositories.ts'),
  status: () => import('./review/status.ts'),
  validate: () => import('./review/validate.ts'),
  'catch-up': () => import('./review/catch-up.ts'),
  bot: () => import('./review/bot.ts'),
};

const all = Object.keys(BENCHMARKS);
const chosen = process.argv.length > 2 ? process.argv.slice(2) : all;
const unknown = chosen.find((name) => !all.includes(name));
if (unknown) {
  console.error(`There is no benchmark named "${unknown}". There are: ${all.join(', ')}.`);
  process.exit(2);
}

const machine = `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GB`;
console.log(`${machine}, Node ${process.versions.node}, load ${loadavg()[0]?.toFixed(1)} at the start.`);
for (const name of chosen) {
  const { markdown, met } = await (await BENCHMARKS[name]!()).measure();
  console.log(`\n${markdown}`);
  if (!met) process.exitCode = 1;
}
