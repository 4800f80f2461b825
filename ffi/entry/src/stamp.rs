//! Macros that turn the registry into exported symbols and compile-time checks.

/// Exports every routine of the registry in each `(prefix, suffix)` spelling, and describes the
/// library in `BUILD`.
#[macro_export]
macro_rules! export {
    ($role:ident, $all_symbols:expr, [$(($prefix:tt, $suffix:tt)),* $(,)?]) => {
        static BUILD: $crate::interpose::Build = $crate::interpose::Build {
            role: $crate::core::config::Role::$role,
            spellings: &[$($crate::core::cpu::Spelling { prefix: $prefix, suffix: $suffix }),*],
            all_symbols: $all_symbols,
        };
        $crate::export_control!($role);
        $crate::core::registry!([$crate::export_entries], $role, [$(($prefix, $suffix))*]);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_entries {
    ($role:ident, $spellings:tt, {$(
        $group:literal, typical $typical:tt, benchmark $problem:ident $options:tt, note $note:literal
        { $($sys:ident $module:ident::$driver:ident $symbols:tt $parameters:tt;)* }
    )*}) => {
        $($($crate::export_row!($role $spellings $sys $module::$driver $symbols $parameters);)*)*
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_row {
    // R's routines have one spelling, and belong to no system library.
    (System $spellings:tt r $($row:tt)*) => {};
    (Preload $spellings:tt r $($row:tt)*) => {
        $crate::export_row!(Preload [("", "")] undeclared $($row)*);
    };
    (
        $role:ident $spellings:tt $sys:ident $module:ident::$driver:ident
        [$($element:ident $plain:ident)*] $parameters:tt
    ) => {
        const _: () = {
            $crate::entry!($role, $module::$driver $parameters);
            $($crate::symbols!($spellings $sys $plain $element);)*
        };
    };
}

/// Defines `entry`, the function behind every symbol of one row.
#[doc(hidden)]
#[macro_export]
macro_rules! entry {
    ($role:ident, $module:ident::$driver:ident ($($name:ident: $kind:ty),*)) => {
        use $crate::core::{config::Role, cpu::{Provider, Symbol}, registry::name::Name, runtime};
        use $crate::core::routines::{Arguments, Size, $module::$driver as Driver};
        use $crate::parameters::*;

        /// "C-unwind" lets the exception from Octave's `xerbla` through. The last four are room for
        /// hidden string lengths.
        type Routine<T> = unsafe extern "C-unwind" fn($($kind,)* usize, usize, usize, usize);

        #[inline(always)]
        #[allow(clippy::too_many_arguments, clippy::needless_update)]
        unsafe fn decode<T: Element>(
            name: Name,
            provider: &Provider,
            $($name: $kind),*
        ) -> Arguments {
            // SAFETY: in a call that keeps its contract, each scalar that is passed by address is
            // there.
            let arguments = unsafe {
                Arguments {
                    name,
                    $($name: $name.decode(provider.width),)*
                    ..Default::default()
                }
            };
            arguments.column_major::<Driver>()
        }

        /// Under the C convention, a target ignores the trailing arguments of a class that it does
        /// not declare.
        type Target<T> = unsafe extern "C-unwind" fn($($kind,)* usize, usize, usize, usize, Caller);

        /// The CPU routine for a small call, and `consider` for any other. They share one call
        /// site: with two, the compiler makes one a true call, and every small call pays for
        /// loading its stack arguments.
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        unsafe fn target<T: Element, S: Site>(caller: Caller, $($name: $kind),*) -> Target<T> {
            // SAFETY: the provider is the routine that the caller meant to call, and the caller
            // keeps its contract.
            unsafe {
                let is_small = |provider| {
                    let call = decode::<T>(S::NAME, provider, $($name),*);
                    let size = Size::of::<Driver>(&call);
                    runtime::is_small(size, S::SYMBOL.spelling)
                        && !runtime::suits_strips(size, provider)
                };
                let address = match S::binding().first(caller.address()) {
                    Some(provider) if is_small(provider) => provider.address,
                    _ => consider::<T, S> as *const () as usize,
                };
                std::mem::transmute::<usize, Target<T>>(address)
            }
        }

        /// The forward compiles to a jump, so a small call reaches the CPU routine with the
        /// caller's own frame. The hidden lengths are whatever lies there, as they would be without
        /// us.
        #[cfg(target_arch = "x86_64")]
        #[allow(clippy::too_many_arguments)]
        unsafe extern "C-unwind" fn entry<T: Element, S: Site>(
            caller: Caller, $($name: $kind,)* h1: usize, h2: usize, h3: usize, h4: usize,
        ) {
            // SAFETY: the target has this routine's signature, and gets its arguments unchanged.
            unsafe { target::<T, S>(caller, $($name),*)($($name,)* h1, h2, h3, h4, caller) }
        }

        /// The hidden lengths are not declared, because here a jump stores every stack argument
        /// back in its place. If the caller omitted them, those places are its own variables, which
        /// another thread may be writing.
        #[cfg(target_arch = "aarch64")]
        #[allow(clippy::too_many_arguments)]
        unsafe extern "C-unwind" fn entry<T: Element, S: Site>(caller: Caller, $($name: $kind),*) {
            // SAFETY: the target has this routine's signature, and gets its arguments unchanged.
            unsafe { target::<T, S>(caller, $($name),*)($($name,)* 1, 1, 1, 1, caller) }
        }

        /// C callers omit the hidden lengths, so their places must be neither read nor written;
        /// from here they are passed on as 1.
        #[inline(never)]
        #[allow(clippy::too_many_arguments)]
        unsafe extern "C-unwind" fn consider<T: Element, S: Site>(
            $($name: $kind,)*
            caller: Caller,
        ) {
            // SAFETY: the symbol and its binding are those that were called.
            unsafe { intercept::<T>($($name,)* caller, S::NAME, &S::SYMBOL, S::binding()) }
        }

        /// One copy of this serves every spelling.
        #[inline(never)]
        #[allow(clippy::too_many_arguments)]
        unsafe fn intercept<T: Element>(
            $($name: $kind,)*
            caller: Caller,
            name: Name,
            symbol: &Symbol,
            binding: &runtime::Binding,
        ) {
            let provider = binding.provider(symbol, Role::$role, caller.address());
            // SAFETY: the provider has this signature, and the arrays are those of a call that
            // keeps its contract.
            unsafe {
                let routine = std::mem::transmute::<usize, Routine<T>>(provider.address);
                let forward = move || routine($($name,)* 1, 1, 1, 1);
                let with_workspace = move |workspace: runtime::Workspace| {
                    routine($($name.with_workspace(stringify!($name), workspace),)* 1, 1, 1, 1)
                };
                let entry = runtime::Entry {
                    role: Role::$role,
                    spelling: symbol.spelling,
                    provider,
                };
                let call = decode::<T>(name, provider, $($name),*);
                runtime::intercept(&call, entry, &forward, &with_workspace)
            }
        }
    };
}

/// Exports one routine in each spelling.
#[doc(hidden)]
#[macro_export]
macro_rules! symbols {
    ([$($spelling:tt)*] $sys:ident $plain:ident $element:ty) => {
        $($crate::symbols!($spelling $sys $plain $element);)*
    };
    // Only CBLAS has names of its own in this spelling.
    (("", "_64") cblas_sys $plain:ident $element:ty) => {
        $crate::symbols!(@stub "" "_64" $plain $element);
    };
    (("", "_64") $sys:ident $plain:ident $element:ty) => {};
    (($prefix:tt, $suffix:tt) $sys:ident $plain:ident $element:ty) => {
        $crate::symbols!(@stub $prefix $suffix $plain $element);
    };
    (@stub $prefix:tt $suffix:tt $plain:ident $element:ty) => {
        const _: () = {
            use $crate::core::cpu::Spelling;

            struct Here;

            impl Site for Here {
                const SYMBOL: Symbol = Symbol {
                    plain: stringify!($plain),
                    spelling: Spelling { prefix: $prefix, suffix: $suffix },
                };

                #[inline(always)]
                fn binding() -> &'static runtime::Binding {
                    static BINDING: runtime::Binding = runtime::Binding::new();
                    &BINDING
                }
            }

            // Puts the return address before the routine's floating-point arguments, of which there
            // are at most two; see `Caller`. A thunk enters after the first instruction, with
            // another address.
            #[unsafe(naked)]
            #[unsafe(export_name = concat!($prefix, stringify!($plain), $suffix))]
            unsafe extern "C" fn stub() {
                #[cfg(target_arch = "x86_64")]
                std::arch::naked_asm!(
                    "mov r11, [rsp]",
                    "movaps xmm2, xmm1",
                    "movaps xmm1, xmm0",
                    "movq xmm0, r11",
                    "jmp {}",
                    sym entry::<$element, Here>
                );
                #[cfg(target_arch = "aarch64")]
                std::arch::naked_asm!(
                    "mov x9, x30",
                    "fmov d2, d1",
                    "fmov d1, d0",
                    "fmov d0, x9",
                    "b {}",
                    sym entry::<$element, Here>
                );
            }
        };
    };
}

/// Fails to compile unless each row agrees with its `-sys` crate's declaration.
#[doc(hidden)]
#[macro_export]
macro_rules! check_signatures {
    ({$(
        $group:literal, typical $typical:tt, benchmark $problem:ident $options:tt, note $note:literal
        { $($sys:ident $module:ident::$driver:ident $symbols:tt $parameters:tt;)* }
    )*}) => {
        $($($crate::check_signatures!($sys $symbols $parameters);)*)*
    };
    (r $symbols:tt $parameters:tt) => {};
    ($sys:ident [$($element:ident $plain:ident)*] ($($name:ident: $kind:ty),*)) => {
        const _: () = {
            use $crate::parameters::*;

            #[allow(non_camel_case_types, clippy::extra_unused_type_parameters)]
            const fn agrees<T: Element, $($name: StandsFor<$kind>),*>(
                _: Option<T>,
                _: unsafe extern "C" fn($($name),*),
            ) {
            }
            $(agrees(None::<$element>, $sys::$plain);)*
        };
    };
}
