// From a target of the catalog to the plan that a run carries out, for the command line and the bot alike.

import { setImmediate } from 'node:timers/promises';
import type { Catalog } from '../catalog/catalog.ts';
import { renderTarget } from '../catalog/rendered.ts';
import { type App, type Target, waveDelayFrom } from '../config/app.ts';
import { traitsOf } from '../config/appliers.ts';
import { buildPlan } from '../plan/build.ts';
import { resourcesFor } from '../plan/engine.ts';
import type { Plan } from '../plan/plan.ts';
import { lastingGaps, type Render, type Renderer, type ResolvedSources } from '../source/source.ts';

export interface PlannedTarget {
  readonly plan: Plan;
  readonly sources: ResolvedSources;
}

export interface PlanOptions {
  readonly renderer: Renderer;
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly pins?: ResolvedSources;
  /** Whether the app is installed, as far as is known before its run. */
  readonly upgrade?: boolean;
  /** Settings of this run alone, laid over the app's. */
  readonly settings?: Partial<Pick<App, 'prune' | 'adopt' | 'timeoutMs'>>;
}

export const isOwn = ({ app }: Target): boolean => !traitsOf(app).external;

/** Only a render that a sync can make exact has a plan. Any other is returned, and says why it is not. */
export async function planTarget(
  catalog: Catalog,
  target: Target,
  { renderer, env, pins, settings, upgrade }: PlanOptions,
): Promise<PlannedTarget | { readonly unfit: Render }> {
  const render = await renderTarget(renderer, catalog, target, pins);
  if (!render.ok || lastingGaps(render).length > 0) return { unfit: render };
  const app = { ...target.app, ...settings, waveDelayMs: target.app.waveDelayMs ?? waveDelayFrom(env) };
  // Reading and planning a large app each take a while, and a signal or a Lease's renewal runs between them.
  await setImmediate();
  return {
    plan: buildPlan({ ...target, app }, null, resourcesFor(app, render.manifests), {
      atSync: render.atSync,
      upgrade,
    }),
    sources: render.sources ?? {},
  };
}
