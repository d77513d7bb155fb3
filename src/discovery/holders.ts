import { groupBy } from '../common/collections.ts';
import { memo } from '../common/memo.ts';
import type { App } from '../config/app.ts';
import type { Context } from './context.ts';
import { readsOf } from './expand.ts';
import { markedPaths } from './files/scan.ts';
import { declaresApps } from './kinds.ts';

/** Tells from the files that an app reads whether it is worth rendering. */
export interface Holders {
  /** Whether it may render Argo CD or Flux objects, or cluster Secrets. */
  holdsApps(app: App): Promise<boolean>;
  /** The files that may define a ConfigMap or a Secret of this name. */
  filesDefining(name: string): readonly string[];
  reads(app: App): Promise<ReadonlySet<string>>;
}

export function holdersIn(context: Context): Holders {
  const { marks, listing, usersOf } = context;
  const marked = markedPaths(marks);
  // A scan that fails stops short of some files, so the kustomizations on the way to them count too.
  const files = new Set([...usersOf(marked)].map((path) => listing.markerOf(path) ?? path));
  const byName = groupBy(
    [...marks].flatMap(([path, { dataNames }]) => dataNames.map((name) => ({ name, path }))),
    ({ name }) => name,
  );
  const reads = memo((app: App) => readsOf(context, app));
  return {
    reads,
    holdsApps: async (app) => declaresApps(app) || [...(await reads(app))].some((path) => files.has(path)),
    filesDefining: (name) => (byName.get(name) ?? []).map(({ path }) => path),
  };
}
