//! Compiled programs, kept for reuse.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use warpscope_engine::{Program, Simd};
use warpscope_findings::Incomplete;
use warpscope_kernel::{self as kernel, MAX_INVOCATIONS, Options};
use warpscope_shader::Shader;

use crate::{Error, Halt};

/// Past this many programs, the half that was used longest ago is dropped.
const CAPACITY: usize = 1024;

/// A bounded cache of programs. Clones share it.
#[derive(Clone)]
pub struct Programs {
    simd: Simd,
    cache: Arc<Mutex<Cache>>,
}

#[derive(Default)]
struct Cache {
    /// By the shader's address, which its entry keeps from being reused.
    entries: FxHashMap<(usize, Options), CachedProgram>,
    clock: u64,
    compiling: Duration,
}

struct CachedProgram {
    _shader: Arc<Shader>,
    program: Result<Arc<Program>, Halt>,
    used: u64,
}

impl Programs {
    pub fn new(simd: Simd) -> Self {
        Self { simd, cache: Arc::default() }
    }

    pub fn get(&self, shader: &Arc<Shader>, options: Options) -> Result<Arc<Program>, Halt> {
        let cache = &mut *self.lock();
        if cache.entries.len() >= CAPACITY {
            cache.drop_older_half();
        }
        let entry =
            cache.entries.entry((Arc::as_ptr(shader).addr(), options)).or_insert_with(|| {
                let start = Instant::now();
                let program = compile(shader, options, self.simd);
                cache.compiling += start.elapsed();
                CachedProgram { _shader: shader.clone(), program, used: 0 }
            });
        cache.clock += 1;
        entry.used = cache.clock;
        entry.program.clone()
    }

    /// Calls `work`, and measures the seconds that it spends on anything but compiling.
    pub fn timed<T>(&self, work: impl FnOnce() -> T) -> (T, f64) {
        let (start, before) = (Instant::now(), self.lock().compiling);
        let result = work();
        let compiling = self.lock().compiling - before;
        (result, start.elapsed().saturating_sub(compiling).as_secs_f64())
    }

    fn lock(&self) -> MutexGuard<'_, Cache> {
        // A panic while compiling inserts nothing, so the cache stays whole.
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cache {
    fn drop_older_half(&mut self) {
        let mut uses: Vec<u64> = self.entries.values().map(|entry| entry.used).collect();
        let median = *uses.select_nth_unstable(self.entries.len() / 2).1;
        self.entries.retain(|_, entry| entry.used >= median);
    }
}

fn compile(shader: &Shader, options: Options, simd: Simd) -> Result<Arc<Program>, Halt> {
    let [x, y, z] = shader.reflection.workgroup_size;
    if u128::from(x) * u128::from(y) * u128::from(z) > MAX_INVOCATIONS.into() {
        let message = format!(
            "`{}` was not run: its workgroups of {x} × {y} × {z} have more than the \
             {MAX_INVOCATIONS} invocations that warpscope can run",
            shader.name
        );
        return Err(Incomplete { message, location: None, help: None }.into());
    }
    match kernel::compile(shader, options) {
        Ok(kernel) => Ok(Arc::new(Program::new(Arc::new(kernel), simd))),
        Err(ref error @ kernel::Error::Unsupported { word, .. }) => {
            let location = word.map(|word| shader.locate(word));
            let message = format!("`{}` was not run: {error}", shader.name);
            Err(Incomplete { message, location, help: None }.into())
        }
        Err(kernel::Error::Invalid { cause, word }) => {
            let place = word.map_or(shader.name.clone(), |word| shader.locate(word).to_string());
            Err(Halt::Invalid(Error { place, cause }))
        }
    }
}
