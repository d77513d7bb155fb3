import { remember } from '../common/memo.ts';
import type { App } from '../config/app.ts';
import { groupKind, type Manifest } from '../manifest/manifest.ts';
import { type Gap, mayHideApps, missingObjects } from '../source/gap.ts';
import type { Render, Renderer } from '../source/source.ts';
import type { Scanned } from './context.ts';
import { isDefinition } from './kinds.ts';

/** What discovery needs of one render. */
export interface Expansion {
  /** The objects that define apps, and those that they look up. */
  readonly definitions: readonly Manifest[];
  /** The files of its other objects, Namespaces aside. */
  readonly workloadFiles: readonly string[];
  /** Why some definitions may be missing. */
  readonly problem: Gap | undefined;
  /** The commit alone decides it. */
  readonly isFixed?: boolean;
}

export function expansionOf(render: Render): Expansion {
  if (!render.ok) {
    const problem = missingObjects('invalid', render.failure.message, render.failure.place);
    return { definitions: [], workloadFiles: [], problem };
  }
  const defines = ({ object }: Manifest): boolean => isDefinition(groupKind(object));
  return {
    definitions: render.manifests.filter(defines),
    workloadFiles: render.manifests.flatMap((manifest) =>
      defines(manifest) || manifest.object.kind === 'Namespace' ? [] : (manifest.origin?.file ?? []),
    ),
    problem: render.gaps.find(mayHideApps),
    isFixed: render.gaps.length === 0 && render.sources === undefined,
  };
}

/** A renderer sees each remote at one revision, so with it an expansion depends on the app's inputs alone. */
const EXPANSIONS = new WeakMap<Renderer, Map<string, Promise<Expansion>>>();

/** Cached by the app's options and the files that it reads, so that a base and its head share what did not change. */
export async function expand({ renderer, tree, footprint }: Scanned, app: App): Promise<Expansion> {
  const known = EXPANSIONS.get(renderer) ?? new Map<string, Promise<Expansion>>();
  EXPANSIONS.set(renderer, known);
  const key = JSON.stringify([await renderer.inputs(tree, app), app.definedAt]);
  const expansion = await remember(known, key, () => renderer.render(tree, app).then(expansionOf));
  footprint.rendered.add(app);
  footprint.isVolatile ||= !expansion.isFixed || app.sources.some((it) => it.repoURL ?? it.targetRevision);
  return expansion;
}

/** Runs the templates of sets. One that fails here, for want of time or of Helm, may not fail in another job. */
export function templateRenderer({ renderer, footprint }: Scanned): Renderer {
  return {
    ...renderer,
    async render(tree, app) {
      const render = await renderer.render(tree, app);
      footprint.isVolatile ||= !render.ok || render.gaps.length > 0;
      return render;
    },
  };
}

/** The files of this tree that an app reads. For a source that is pinned, those that it would read here. */
export async function readsOf(
  { renderer, tree, footprint }: Scanned,
  app: App,
): Promise<ReadonlySet<string>> {
  const isPinned = app.sources.some(({ repoURL, targetRevision }) => targetRevision && !repoURL);
  const sources = app.sources.map(({ targetRevision, ...source }) =>
    source.repoURL ? { ...source, targetRevision } : source,
  );
  const asked = isPinned ? { ...app, sources } : app;
  const reads = await renderer.reads(tree, asked);
  footprint.reads.set(asked, reads);
  return reads;
}

/**
 * What another repository or revision holds is not known without fetching it. Flux's directories often
 * hold releases, and Argo CD's Applications go to its own namespace.
 */
export function mayHoldAppsElsewhere({ sources, namespace, discovery }: App): boolean {
  return sources.some(
    (source) =>
      source.path !== undefined &&
      source.targetRevision !== undefined &&
      (Boolean(source.flux) || (discovery?.project !== null && namespace === discovery?.by.namespace)),
  );
}
