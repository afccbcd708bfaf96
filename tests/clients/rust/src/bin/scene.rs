//! Renders a scene with vello, and writes its RGBA bytes to a file. Usage: scene FILE [COPIES].
//! With COPIES, the picture is larger and has a grid of that many by that many scenes.

use vello::kurbo::{Affine, BezPath, Circle, RoundedRect, Stroke};
use vello::peniko::color::palette::css;
use vello::peniko::{Fill, Gradient, Mix};
use vello::{AaConfig, AaSupport, RenderParams, Renderer, RendererOptions, Scene};

const SCENE_SIDE: u32 = 256;
const GRID_SIDE: u32 = 1024;

fn scene() -> Scene {
    let (mut scene, still) = (Scene::new(), Affine::IDENTITY);
    let sky = Gradient::new_linear((0.0, 0.0), (256.0, 256.0)).with_stops([css::NAVY, css::ORANGE]);
    scene.fill(Fill::NonZero, still, &sky, None, &RoundedRect::new(8.0, 8.0, 248.0, 248.0, 30.0));
    let curve = BezPath::from_svg("M 20 200 C 80 -40 160 340 236 50").unwrap();
    scene.stroke(&Stroke::new(9.0), still, css::WHITE, None, &curve);
    scene.push_layer(Fill::NonZero, Mix::Screen, 0.8, still, &Circle::new((128.0, 128.0), 90.0));
    for petal in 0..24 {
        let turned = Affine::rotate_about(f64::from(petal) * 0.26, (128.0, 128.0));
        scene.fill(
            Fill::EvenOdd,
            turned,
            css::TEAL.with_alpha(0.4),
            None,
            &Circle::new((190.0, 128.0), 35.0),
        );
    }
    scene.pop_layer();
    scene
}

fn grid(copies: u32) -> Scene {
    let (mut grid, one) = (Scene::new(), scene());
    let step = f64::from(GRID_SIDE) / f64::from(copies);
    for index in 0..copies * copies {
        let corner = (f64::from(index % copies) * step, f64::from(index / copies) * step);
        let place = Affine::translate(corner) * Affine::scale(step / f64::from(SCENE_SIDE));
        grid.append(&one, Some(place));
    }
    grid
}

fn main() {
    let path = std::env::args().nth(1).expect("give a file to write");
    let (scene, side) = match std::env::args().nth(2) {
        Some(copies) => (grid(copies.parse().expect("COPIES is a number")), GRID_SIDE),
        None => (scene(), SCENE_SIDE),
    };
    let (device, queue) = clients::open();
    let options =
        RendererOptions { antialiasing_support: AaSupport::area_only(), ..Default::default() };
    let size = wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 };
    let target = device.create_texture(&wgpu::TextureDescriptor {
        label: Some("picture"),
        size,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8Unorm,
        usage: wgpu::TextureUsages::STORAGE_BINDING | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
    });
    let how = RenderParams {
        base_color: css::BLACK,
        width: side,
        height: side,
        antialiasing_method: AaConfig::Area,
    };
    let (mut renderer, view) =
        (Renderer::new(&device, options).unwrap(), target.create_view(&Default::default()));
    renderer.render_to_texture(&device, &queue, &scene, &view, &how).unwrap();
    let picture =
        clients::read_back((&device, &queue), (side * side * 4).into(), |encoder, buffer| {
            let layout =
                wgpu::TexelCopyBufferLayout { bytes_per_row: Some(side * 4), ..Default::default() };
            encoder.copy_texture_to_buffer(
                target.as_image_copy(),
                wgpu::TexelCopyBufferInfo { buffer, layout },
                size,
            );
        });
    std::fs::write(path, picture).unwrap();
}
