import type { Json } from '../manifest/json.ts';
import type { KubeObject } from '../manifest/manifest.ts';
import type { ResourceId } from '../manifest/resource.ts';

/** The objects of one kind, in one namespace or (null) in the whole cluster. */
export interface Selection {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string | null;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface RequestOptions {
  /** Checked before every attempt, retries included: once it aborts, nothing more is sent. */
  readonly signal?: AbortSignal;
  /** Called just before every attempt leaves, after any queueing or backoff. Throwing stops the request. */
  readonly guard?: () => void;
  /** Skips the queue, so that a lease's renewal does not wait behind a large wave. */
  readonly urgent?: boolean;
}

export interface WriteOptions extends RequestOptions {
  readonly dryRun?: boolean;
  /** Refuse unknown and duplicate fields. True unless set. */
  readonly strict?: boolean;
  /** `wavegate` unless set. */
  readonly manager?: string;
}

export interface ApplyOptions extends WriteOptions {
  readonly force: boolean;
}

export interface DeleteOptions extends RequestOptions {
  readonly dryRun?: boolean;
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly propagation?: 'Foreground' | 'Background' | 'Orphan';
}

export type Patch = { readonly type: 'merge' | 'json'; readonly body: Json };

export interface Listing {
  /** Each has its apiVersion and kind, which the API leaves off the items of built-in kinds. */
  readonly items: readonly KubeObject[];
  readonly resourceVersion: string;
}

export interface WatchHandlers {
  changed(object: KubeObject): void;
  deleted(object: KubeObject): void;
  /** The watch lost its place and listed again: these are all the objects now. */
  relisted(items: readonly KubeObject[]): void;
  /** The watch has ended for good, for instance because it is forbidden. */
  failed(error: Error): void;
}

export interface KindInfo {
  readonly namespaced: boolean;
}

/** One API server, spoken to in raw JSON. A refusal is an ApiError; no answer is an UnreachableError. */
export interface Cluster {
  /** The context's name, for messages. */
  readonly name: string;
  /** The context's namespace, or `default`. */
  readonly namespace: string;
  /** Null if the server does not serve it. A hit is cached; a miss is asked again. */
  kind(apiVersion: string, kind: string): Promise<KindInfo | null>;
  /** Some served apiVersion of a kind, the preferred one first. */
  servedVersion(group: string, kind: string): Promise<string | null>;
  /** Every kind that can be listed in a namespace, at its preferred version. */
  namespacedKinds(): Promise<readonly { readonly apiVersion: string; readonly kind: string }[]>;
  /** Its version, and each API as `group/version` and as `group/version/Kind`. */
  capabilities(): Promise<{ readonly kubeVersion: string; readonly apiVersions: readonly string[] }>;
  get(id: ResourceId, options?: RequestOptions): Promise<KubeObject | null>;
  /** All pages. With `keep`, the other objects are dropped page by page. */
  list(selection: Selection, keep?: (object: KubeObject) => boolean): Promise<Listing>;
  /** Follows changes after a list's resourceVersion, across dropped connections, until `signal` aborts. */
  watch(selection: Selection, resourceVersion: string, handlers: WatchHandlers, signal: AbortSignal): void;
  /** If an answer is lost and the request is repeated, the 409 may be for this very object. */
  create(object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  /** Server-side apply. */
  apply(object: KubeObject, options: ApplyOptions): Promise<KubeObject>;
  replace(object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  patch(id: ResourceId, patch: Patch, options?: WriteOptions): Promise<KubeObject>;
  /** False if it was already gone. A failed precondition is a 409. */
  delete(id: ResourceId, options?: DeleteOptions): Promise<boolean>;
  logs(namespace: string, pod: string, options: LogOptions): Promise<string>;
  /** The same server and connections, acting as another user. Closing it leaves the connections open. */
  impersonate(user: string): Cluster;
  close(): void;
}

export interface LogOptions {
  readonly container: string;
  readonly tailLines: number;
  readonly previous?: boolean;
}
