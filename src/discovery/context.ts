import type { InputError } from '../common/errors.ts';
import type { App, Discovery } from '../config/app.ts';
import type { Renderer, Tree } from '../source/source.ts';
import type { Clusters } from './argo/clusters.ts';
import type { Listing } from './files/listing.ts';
import type { File, FileReader, Marks } from './files/scan.ts';
import type { Footprint } from './footprint.ts';
import type { Declared, DiscoveryOptions } from './inputs.ts';
import type { ThisRepository } from './this-repository.ts';

export interface Scanned {
  readonly tree: Tree;
  readonly renderer: Renderer;
  readonly options: DiscoveryOptions;
  readonly declared: Declared;
  readonly files: readonly File[];
  readonly read: FileReader;
  readonly marks: ReadonlyMap<string, Marks>;
  readonly footprint: Footprint;
}

export interface Context extends Scanned {
  readonly listing: Listing;
  /** These files, and every kustomization and chart that they go into. */
  usersOf(paths: Iterable<string>): Set<string>;
  readonly repository: ThisRepository;
  readonly clusters: Clusters;
}

/** An app as its own object defines it. */
export interface Defined {
  readonly app: App & { readonly discovery: Discovery };
  /** Null for the cluster that holds the object. */
  readonly cluster: string | null;
}

/** Notes what could not be resolved. With `guessed`, what it may hide is reviewed as apps that are not certain. */
export type Report = (error: InputError, guessed?: boolean) => void;

/** The same app, marked as one that may not be deployed. The first reason stays. */
export function doubted<T extends Defined>(defined: T, uncertain: string | undefined): T {
  const { app } = defined;
  return uncertain === undefined || app.discovery.uncertain !== undefined
    ? defined
    : { ...defined, app: { ...app, discovery: { ...app.discovery, uncertain } } };
}
